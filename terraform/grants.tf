# Every grant adds one member, so none can take away access that others have.

locals {
  staging_needs = [
    for to in concat(["stage-files"], contains(local.topic_needs[*].to, "subscribe") ? ["stage-messages"] : []) :
    { to = to, bucket = local.staging_bucket }
  ]
  bucket_grants = distinct(flatten([
    for need in concat(local.bucket_needs, local.staging_needs) : [
      for account, roles in local.bucket_roles[need.to] : [for role in roles : { bucket = need.bucket, account = account, role = role }]
      if contains(local.runtime_accounts, account)
    ] if !contains(var.already_granted.buckets, need.bucket)
  ]))

  dataset_grants = distinct(flatten([
    for need in local.dataset_needs : [
      for account, role in local.dataset_roles[need.to] : { dataset = need.dataset, account = account, role = role }
    ] if !startswith(need.dataset, "bigquery-public-data:") && !contains(local.granted_datasets, need.dataset)
  ]))
  granted_datasets = [for name in var.already_granted.datasets : strcontains(name, ":") ? name : "${var.project_id}:${name}"]

  # Any function may finish the work that another waits for, but ingest only ever starts a stage.
  wake_grants = [
    for pair in setproduct(local.runtime_accounts, keys(local.functions)) : { account = pair[0], function = pair[1] }
    if contains(pair[0] == "ingest" ? ["stage"] : ["load-job", "stage"], local.functions[pair[1]].kind)
  ]

  published_topics = toset([
    for need in local.topic_needs : need.topic
    if need.to == "publish" && length(setintersection(var.already_granted.topics, [need.topic, basename(need.topic)])) == 0
  ])

  secrets = {
    for key, each in var.secrets : key => merge(each, {
      project = try(regex("^projects/([^/]+)/", each.secret)[0], var.project_id)
      secret  = basename(each.secret)
    })
  }
  secret_grants = flatten([
    for key, each in local.secrets : [for account in setintersection(each.used_by, local.runtime_accounts) : { key = key, account = account }]
  ])
}

resource "google_storage_bucket_iam_member" "this" {
  for_each   = { for grant in local.bucket_grants : "${grant.account} ${grant.role} ${grant.bucket}" => grant }
  bucket     = each.value.bucket
  role       = "roles/storage.${each.value.role}"
  member     = local.members[each.value.account]
  depends_on = [google_storage_bucket.created, google_storage_bucket.staging]
}

# google_bigquery_dataset_iam_member would drop the dataset's authorized views.
resource "google_bigquery_dataset_access" "this" {
  for_each      = { for grant in local.dataset_grants : "${grant.account} ${grant.role} ${grant.dataset}" => grant }
  project       = split(":", each.value.dataset)[0]
  dataset_id    = split(":", each.value.dataset)[1]
  role          = "roles/bigquery.${each.value.role}"
  user_by_email = local.emails[each.value.account]
  depends_on    = [google_bigquery_dataset.created]
}

# A stage's query leaves a table, which is deleted by whichever function ends the run.
resource "google_bigquery_dataset_access" "temporary" {
  for_each      = contains(local.job_runners, "stage") ? setsubtract(local.runtime_accounts, ["ingest"]) : local.job_runners
  project       = var.project_id
  dataset_id    = google_bigquery_dataset.temporary[0].dataset_id
  role          = "roles/bigquery.dataEditor"
  user_by_email = local.emails[each.key]
}

resource "google_project_iam_member" "bigquery" {
  for_each = { for grant in local.project_grants : "${grant.account} ${grant.role} ${grant.project}" => grant }
  project  = each.value.project
  role     = "roles/bigquery.${each.value.role}"
  member   = local.members[each.value.account]
}

# A Firestore database has no policy of its own, so a condition holds the grant to it.
resource "google_project_iam_member" "firestore" {
  for_each = local.runtime_accounts
  project  = var.project_id
  role     = "roles/datastore.user"
  member   = local.members[each.key]

  condition {
    title      = local.name
    expression = "resource.name == \"projects/${var.project_id}/databases/${google_firestore_database.this.name}\""
  }
}

resource "google_pubsub_topic_iam_member" "wake" {
  for_each = { for grant in local.wake_grants : "${grant.account} ${grant.function}" => grant }
  project  = var.project_id
  topic    = google_pubsub_topic.function[each.value.function].name
  role     = "roles/pubsub.publisher"
  member   = local.members[each.value.account]
}

resource "google_pubsub_topic_iam_member" "publish" {
  for_each   = local.published_topics
  project    = split("/", each.key)[1]
  topic      = basename(each.key)
  role       = "roles/pubsub.publisher"
  member     = local.members["load-job"]
  depends_on = [google_pubsub_topic.created]
}

resource "google_secret_manager_secret_iam_member" "this" {
  for_each   = { for grant in local.secret_grants : "${grant.account} ${grant.key}" => grant }
  project    = local.secrets[each.value.key].project
  secret_id  = local.secrets[each.value.key].secret
  role       = "roles/secretmanager.secretAccessor"
  member     = local.members[each.value.account]
  depends_on = [google_project_service.this]
}
