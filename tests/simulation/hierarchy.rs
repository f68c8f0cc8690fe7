//! Accounts that name their parent, which the file may create, rename or double before or after them.

use crate::model::{
    Counts, Dice, Fields, Model, REFUSED, Tables, filled, matching, read, relink, same, sorted, upsert,
};
use crate::support::world::World;

const TEMPLATE: &str = r#"
name = "Accounts"

[[record]]
name = "Account"
table = "account"
key = ["accountnumber"]

[record.fields]
accountnumber = "{Number}"
name = "{Name}"
description = "{Notes}"
parentaccountid = { value = "{Parent}", lookup = "account", match = "name" }
"#;

const PARENT: &str = "_parentaccountid_value";

#[derive(Default)]
pub struct Hierarchy(Vec<Fields>);

type Row = [String; 4];

impl Hierarchy {
    fn apply(&mut self, [number, name, notes, parent]: &Row, counts: &mut Counts) -> bool {
        let parent = match matching(&self.0, "name", parent)[..] {
            [] if parent.is_empty() => String::new(),
            [only] => self.0[only]["accountnumber"].clone(),
            _ => return false,
        };
        let found = matching(&self.0, "accountnumber", number).pop();
        let values = filled(&[("accountnumber", number), ("name", name), ("description", notes), (PARENT, &parent)]);
        upsert(&mut self.0, found, &values).inspect(|(_, effect)| counts.record("account", *effect)).is_some()
    }

    /// A row whose parent may still come waits for the end of the file, and so do later, different rows of its key.
    fn apply_all(&mut self, rows: &[Row], counts: &mut Counts) {
        let (mut due, mut is_first, mut is_last) = ((0..rows.len()).collect::<Vec<_>>(), true, false);
        while !due.is_empty() {
            let mut waiting: Vec<usize> = Vec::new();
            for &at in &due {
                let [number, .., parent] = &rows[at];
                let may_come = !is_last && (is_first || due.iter().any(|other| same(&rows[*other][1], parent)));
                let is_behind = waiting.iter().any(|other| rows[*other][0] == *number && rows[*other] != rows[at]);
                let is_nameless = rows[at][1].is_empty() && matching(&self.0, "accountnumber", number).is_empty();
                if is_nameless && !is_behind {
                    counts.row(at, false);
                } else if is_behind || (may_come && !parent.is_empty() && matching(&self.0, "name", parent).is_empty())
                {
                    waiting.push(at);
                } else {
                    let succeeded = self.apply(&rows[at], counts);
                    counts.row(at, succeeded);
                }
            }
            (is_first, is_last, due) = (false, !is_first && waiting.len() == due.len(), waiting);
        }
    }
}

impl Model for Hierarchy {
    fn template(&self) -> String {
        TEMPLATE.into()
    }

    fn next_file(&mut self, random: &mut fastrand::Rng) -> (String, Counts) {
        let (count, disorder) = (random.usize(1..60), [0, 10, 40][random.usize(..3)]);
        let (accounts, mut dice) = (random.usize(1..=count), Dice(random));
        let rows: Vec<Row> = (0..count)
            .map(|_| {
                let account = dice.0.usize(..accounts);
                let name = if dice.chance(disorder) { dice.cell("n", accounts, 20) } else { format!("n{account}") };
                let notes = dice.cell("d", 3, 30);
                [format!("a{account}"), name, dice.sometimes(4, REFUSED, notes), dice.cell("n", accounts + 1, 45)]
            })
            .collect();
        let mut counts = Counts::default();
        self.apply_all(&rows, &mut counts);
        (rows.iter().fold("Number,Name,Notes,Parent\n".into(), |file, row| file + &row.join(",") + "\n"), counts)
    }

    fn expected(&self) -> Tables {
        [("account", sorted(self.0.clone()))].into()
    }

    fn actual(&self, world: &World) -> Tables {
        let accounts = read(world, "account", &["accountnumber", "name", "description", PARENT]);
        let mut linked = accounts.clone();
        relink(&mut linked, PARENT, |id| accounts[id]["accountnumber"].clone());
        [("account", sorted(linked.into_values()))].into()
    }
}
