// The app's own storage account. It has no usable keys: everything signs in through Microsoft Entra.

@export()
type Endpoints = { blob: string, queue: string, table: string, packages: string }

@minLength(3)
@maxLength(24)
param accountName string
param location string
param appPrincipalId string
param inboxWriterIds string[]
param folderUserIds string[]
param retentionDays int

resource account 'Microsoft.Storage/storageAccounts@2023-05-01' = {
  name: accountName
  location: location
  kind: 'StorageV2'
  sku: { name: 'Standard_LRS' }
  properties: {
    allowBlobPublicAccess: false
    allowSharedKeyAccess: false
    defaultToOAuthAuthentication: true
    minimumTlsVersion: 'TLS1_2'
    supportsHttpsTrafficOnly: true
  }
}

resource blobs 'Microsoft.Storage/storageAccounts/blobServices@2023-05-01' = {
  parent: account
  name: 'default'

  resource packages 'containers' = { name: 'packages' }
  resource imports 'containers' = { name: 'imports' }
  resource leases 'containers' = { name: 'leases' }
  resource inbox 'containers' = { name: 'inbox' }
  resource folders 'containers' = { name: 'folders' }
}

resource queues 'Microsoft.Storage/storageAccounts/queueServices@2023-05-01' = {
  parent: account
  name: 'default'

  resource each 'queues' = [
    for name in ['parsefile', 'importrowdatas', 'parsefile-poison', 'importrowdatas-poison']: { name: name }
  ]
}

// Templates, baselines, the record history, leases and the drop folders lie outside these prefixes, and stay.
resource retention 'Microsoft.Storage/storageAccounts/managementPolicies@2023-05-01' = {
  parent: account
  name: 'default'
  properties: {
    policy: {
      rules: [
        {
          name: 'deleteOldImports'
          enabled: true
          type: 'Lifecycle'
          definition: {
            filters: {
              blobTypes: ['blockBlob']
              prefixMatch: ['imports/runs/', 'imports/index/runs/', 'imports/index/files/', 'inbox/']
            }
            actions: { baseBlob: { delete: { daysAfterModificationGreaterThan: retentionDays } } }
          }
        }
      ]
    }
  }
}

var appRoles = [
  // Storage Blob Data Owner: what the Functions host asks for, to keep its keys and locks.
  'b7e6dc6d-f1e8-4753-8033-0f276bb0955b'
  // Storage Queue Data Contributor: the triggers, sending, and moving messages to a poison queue.
  '974c5e8b-45b9-4653-ba55-5f855dd0fb88'
  // Storage Table Data Contributor: the host's diagnostic events.
  '0a9a7e1f-b9d0-4cc4-a60d-0319b160aaa3'
]

resource appAccess 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for role in appRoles: {
    scope: account
    name: guid(account.id, appPrincipalId, role)
    properties: {
      principalId: appPrincipalId
      principalType: 'ServicePrincipal'
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', role)
    }
  }
]

var blobDataContributor = 'ba92f5b4-2d11-453d-a403-e96b0029c9fe'

resource inboxAccess 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for writer in inboxWriterIds: {
    scope: blobs::inbox
    name: guid(blobs::inbox.id, writer, blobDataContributor)
    properties: {
      principalId: writer
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', blobDataContributor)
    }
  }
]

resource folderAccess 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for user in folderUserIds: {
    scope: blobs::folders
    name: guid(blobs::folders.id, user, blobDataContributor)
    properties: {
      principalId: user
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', blobDataContributor)
    }
  }
]

output accountName string = account.name
output endpoints Endpoints = {
  blob: account.properties.primaryEndpoints.blob
  queue: account.properties.primaryEndpoints.queue
  table: account.properties.primaryEndpoints.table
  packages: '${account.properties.primaryEndpoints.blob}${blobs::packages.name}'
}
