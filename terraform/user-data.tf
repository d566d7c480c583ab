# The pipeline's own buckets, datasets and topics. Destroying the deployment leaves them as they are.

locals {
  created_datasets = [for name in var.create.datasets : "${var.project_id}:${name}"]
}

resource "google_storage_bucket" "created" {
  for_each                    = var.create.buckets
  project                     = var.project_id
  name                        = each.key
  location                    = var.region
  labels                      = var.labels
  public_access_prevention    = "enforced"
  uniform_bucket_level_access = true
  deletion_policy             = "ABANDON"
  depends_on                  = [google_project_service.this]

  dynamic "encryption" {
    for_each = var.customer_key[*]
    content {
      default_kms_key_name = local.key_id
    }
  }
}

resource "google_bigquery_dataset" "created" {
  for_each        = var.create.datasets
  project         = var.project_id
  dataset_id      = each.key
  location        = coalesce(var.create.dataset_location, var.region)
  labels          = var.labels
  deletion_policy = "ABANDON"
  depends_on      = [google_project_service.this]

  dynamic "default_encryption_configuration" {
    for_each = var.customer_key[*]
    content {
      kms_key_name = local.bigquery_key_id
    }
  }
}

data "google_bigquery_dataset" "existing" {
  for_each   = setsubtract(local.datasets, local.created_datasets)
  project    = split(":", each.key)[0]
  dataset_id = split(":", each.key)[1]
}

resource "google_pubsub_topic" "created" {
  for_each        = var.create.topics
  project         = var.project_id
  name            = each.key
  labels          = var.labels
  kms_key_name    = local.key_id
  deletion_policy = "ABANDON"
  depends_on      = [google_project_service.this]
}
