locals {
  # Reading the key through its grants makes every resource that uses it wait for them.
  key_id          = var.customer_key == null ? null : [for grant in google_kms_crypto_key_iam_member.agent : grant.crypto_key_id][0]
  bigquery_key_id = one(google_kms_crypto_key_iam_member.bigquery[*].crypto_key_id)
}

resource "google_kms_crypto_key_iam_member" "agent" {
  for_each      = toset(var.customer_key == null ? [] : concat(keys(local.agent_domains), ["storage"]))
  crypto_key_id = var.customer_key.id
  role          = "roles/cloudkms.cryptoKeyEncrypterDecrypter"
  member        = local.agents[each.key]
  depends_on    = [google_project_service.this]
}

data "google_bigquery_default_service_account" "this" {
  count   = var.customer_key != null && length(local.datasets) > 0 ? 1 : 0
  project = var.project_id
}

resource "google_kms_crypto_key_iam_member" "bigquery" {
  count         = length(data.google_bigquery_default_service_account.this)
  crypto_key_id = coalesce(var.customer_key.bigquery_id, var.customer_key.id)
  role          = "roles/cloudkms.cryptoKeyEncrypterDecrypter"
  member        = "serviceAccount:${data.google_bigquery_default_service_account.this[0].email}"
  depends_on    = [google_project_service.this]
}
