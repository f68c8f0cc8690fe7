//! What both kinds of folders must do.

use std::io::Read;

use reach_import::schedule::folders::{Folders, Listed, Mounted, Moved};
use reach_import::store::AzureStore;

use crate::desk::Root;
use crate::support::azurite::Account;
use crate::support::world::{assert_mentions, file};

async fn put(folders: &dyn Folders, path: &str, content: impl AsRef<[u8]>) -> Listed {
    assert!(folders.create(path, file(content), "none").await.unwrap());
    folders.about(path).await.unwrap().unwrap()
}

async fn read(folders: &dyn Folders, path: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    folders.open(path).await.unwrap()?.read_to_end(&mut bytes).unwrap();
    Some(bytes)
}

async fn a_listing_has_a_folders_own_files_by_their_own_names(folders: &dyn Folders) {
    assert_eq!(folders.list("in/a-drop").await.unwrap(), []);
    let listed = put(folders, "in/a-drop/Élèves 100% #2 + &.csv", "abc").await;
    put(folders, "in/a-drop/old/b.csv", "").await;
    put(folders, "in/a-dropped/c.csv", "").await;
    assert_eq!((&*listed.name, listed.size), ("Élèves 100% #2 + &.csv", 3));
    assert_eq!(folders.list("in/a-drop").await.unwrap(), [listed]);
    for path in ["in/a-drop/old", "in/a-drop/Él"] {
        assert_eq!((folders.about(path).await.unwrap(), read(folders, path).await), (None, None));
    }
}

async fn files_of_any_size_move_and_none_is_overwritten(folders: &dyn Folders) {
    for size in [0, 10, 9 << 20] {
        let content: Vec<_> = (0..size).map(|at| (at % 251) as u8).collect();
        let (from, taken, free) = (format!("a/{size}"), format!("b/taken{size}"), format!("c/{size}"));
        let version = put(folders, &from, &content).await.version;
        put(folders, &taken, "first").await;
        assert!(!folders.create(&taken, file(&content), &from).await.unwrap());
        assert_eq!(folders.move_file(&from, &version, &taken).await.unwrap(), Moved::Occupied);
        assert_eq!(read(folders, &taken).await.unwrap(), b"first");
        assert_eq!(folders.move_file(&from, &version, &free).await.unwrap(), Moved::Done);
        assert!(read(folders, &free).await == Some(content) && read(folders, &from).await.is_none());
        assert_eq!(folders.move_file(&from, &version, "c/again").await.unwrap(), Moved::Changed);
    }
    assert_eq!((folders.list("b").await.unwrap().len(), folders.list("c").await.unwrap().len()), (3, 3));
}

async fn a_file_dropped_again_is_not_taken_for_the_first(folders: &dyn Folders) {
    let first = put(folders, "a/x.csv", "same").await.version;
    folders.move_file("a/x.csv", &first, "b/x.csv").await.unwrap();
    let second = put(folders, "a/x.csv", "same").await;
    assert_eq!(folders.move_file("a/x.csv", &first, "b/y.csv").await.unwrap(), Moved::Changed);
    folders.remove("a/x.csv", &first).await.unwrap();
    assert_eq!(folders.about("b/y.csv").await.unwrap(), None);
    assert_eq!(folders.about("a/x.csv").await.unwrap().as_ref(), Some(&second));
    for _ in 0..2 {
        folders.remove("a/x.csv", &second.version).await.unwrap();
        assert_eq!(folders.list("a").await.unwrap(), []);
    }
}

async fn one_of_many_rival_moves_wins(folders: &dyn Folders) {
    let version = put(folders, "a/x.csv", "only").await.version;
    let moves = futures::future::join_all((0..6).map(|_| folders.move_file("a/x.csv", &version, "b/x.csv"))).await;
    assert_eq!(moves.into_iter().map(Result::unwrap).filter(|moved| *moved == Moved::Done).count(), 1);
    assert_eq!((read(folders, "a/x.csv").await, read(folders, "b/x.csv").await), (None, Some(b"only".into())));
}

macro_rules! for_both_kinds {
    ($($claim:ident,)*) => {$(
        mod $claim {
            use super::*;

            #[tokio::test]
            async fn mounted() {
                $claim(&Mounted::new(Root::new().0.path())).await;
            }

            #[tokio::test]
            async fn blobs() {
                let environment = [("AzureWebJobsStorage", Account::fresh().connection_string())].into_iter().collect();
                $claim(&AzureStore::new(&environment, &|_| unreachable!("it has a key")).unwrap().drop_container()).await;
            }
        }
    )*};
}

for_both_kinds! {
    a_listing_has_a_folders_own_files_by_their_own_names,
    files_of_any_size_move_and_none_is_overwritten,
    a_file_dropped_again_is_not_taken_for_the_first,
    one_of_many_rival_moves_wins,
}

#[tokio::test]
async fn a_share_that_is_not_mounted_is_an_error_and_links_are_not_followed() {
    let root = Root::new();
    let error = Mounted::new(&root.path("share")).list("people-drop").await.unwrap_err();
    assert_mentions(&error.to_string(), &["share", "mount"]);
    root.write("private.csv", "ID\n");
    let folders = Mounted::new(root.0.path());
    folders.list("people-drop").await.unwrap();
    std::os::unix::fs::symlink(root.path("private.csv"), root.path("people-drop/link.csv")).unwrap();
    assert_eq!(folders.list("people-drop").await.unwrap(), []);
}
