# One account for each kind of function, one that Pub/Sub calls them as, and one that builds them.

locals {
  runtime_accounts = toset(local.manifest.functions[*].kind)
  accounts         = setunion(local.runtime_accounts, ["builder", "invoker"])

  emails = merge(
    { for name, account in google_service_account.this : name => "${account.account_id}@${var.project_id}.iam.gserviceaccount.com" },
    var.service_accounts,
  )
  members = { for name, email in local.emails : name => "serviceAccount:${email}" }

  agent_domains = {
    artifactregistry = "gcp-sa-artifactregistry"
    firestore        = "gcp-sa-firestore"
    functions        = "gcf-admin-robot"
    pubsub           = "gcp-sa-pubsub"
    run              = "serverless-robot-prod"
  }
  agents = merge(
    { for name, domain in local.agent_domains : name => "serviceAccount:service-${data.google_project.this.number}@${domain}.iam.gserviceaccount.com" },
    { storage = "serviceAccount:${data.google_storage_project_service_account.this.email_address}" },
  )
}

resource "google_service_account" "this" {
  for_each     = setsubtract(local.accounts, keys(var.service_accounts))
  project      = var.project_id
  account_id   = "wf-${local.id}-${each.key}"
  display_name = substr("weirflow ${each.key}: ${local.manifest.pipeline} (${var.environment})", 0, 100)
  depends_on   = [google_project_service.this]
}

# Asking for the agent is also what creates it.
data "google_storage_project_service_account" "this" {
  project = var.project_id
}

# Pub/Sub signs each push as the invoker.
resource "google_service_account_iam_member" "push_tokens" {
  service_account_id = "projects/${try(regex("@(.+)\\.iam\\.gserviceaccount\\.com$", local.emails.invoker)[0], var.project_id)}/serviceAccounts/${local.emails.invoker}"
  role               = "roles/iam.serviceAccountTokenCreator"
  member             = local.agents.pubsub
  depends_on         = [google_project_service.this]
}
