# Where the pipeline keeps its own state: Firestore, the staging bucket and a dataset for temporary tables.

locals {
  firestore    = jsondecode(file("${path.module}/firestore-indexes.json"))
  state_policy = var.destroy_state ? "DELETE" : "ABANDON"

  staging_bucket = "wf-${local.id}-staging"

  # Temporary tables are copied to their destination, so they follow it. With none, they follow what is read.
  loaded_datasets = sort(distinct([for need in local.dataset_needs : need.dataset if need.to == "load-table"]))
  job_datasets    = length(local.loaded_datasets) > 0 ? local.loaded_datasets : sort(local.datasets)
  dataset_facts = merge(
    { for name, dataset in data.google_bigquery_dataset.existing : name => {
      location = dataset.location
      keys     = dataset.default_encryption_configuration[*].kms_key_name
    } },
    { for name, dataset in google_bigquery_dataset.created : "${var.project_id}:${name}" => {
      location = dataset.location
      keys     = dataset.default_encryption_configuration[*].kms_key_name
    } },
  )
  job_locations    = distinct([for name in local.job_datasets : lower(local.dataset_facts[name].location)])
  has_temp_dataset = length(local.job_runners) > 0
  temp_facts       = try(local.dataset_facts[local.job_datasets[0]], { location = var.region, keys = [] })

  # A regional bucket is cheaper, and serves a dataset in the multi-region around it. London and Zürich are outside the EU.
  multi_region     = startswith(var.region, "us-") ? "us" : can(regex("^europe-", var.region)) && !contains(["europe-west2", "europe-west6"], var.region) ? "eu" : ""
  staging_location = upper(lower(local.temp_facts.location) == local.multi_region ? var.region : local.temp_facts.location)
}

resource "google_firestore_database" "this" {
  project         = var.project_id
  name            = local.name
  location_id     = var.region
  type            = "FIRESTORE_NATIVE"
  deletion_policy = local.state_policy
  depends_on      = [google_project_service.this]

  dynamic "cmek_config" {
    for_each = var.customer_key[*]
    content {
      kms_key_name = local.key_id
    }
  }
}

resource "google_firestore_index" "this" {
  for_each    = { for index in local.firestore.indexes : join(" ", concat([index.collectionGroup], index.fields[*].fieldPath)) => index }
  project     = var.project_id
  database    = google_firestore_database.this.name
  collection  = each.value.collectionGroup
  query_scope = each.value.queryScope

  dynamic "fields" {
    for_each = each.value.fields
    content {
      field_path   = fields.value.fieldPath
      order        = try(fields.value.order, null)
      array_config = try(fields.value.arrayConfig, null)
    }
  }
}

# `*` exempts a whole collection, and the other entries index just the fields that are queried.
resource "google_firestore_field" "this" {
  for_each   = { for field in local.firestore.fieldOverrides : "${field.collectionGroup} ${field.fieldPath}" => field }
  project    = var.project_id
  database   = google_firestore_database.this.name
  collection = each.value.collectionGroup
  field      = each.value.fieldPath

  index_config {
    dynamic "indexes" {
      for_each = each.value.indexes
      content {
        order        = try(indexes.value.order, null)
        array_config = try(indexes.value.arrayConfig, null)
      }
    }
  }

  dynamic "ttl_config" {
    for_each = try(each.value.ttl, false) ? [true] : []
    content {}
  }
}

# What `weirflow … --project` reads. It changes only once the functions have.
resource "google_firestore_document" "deployment" {
  project     = var.project_id
  database    = google_firestore_database.this.name
  collection  = "weirflow/${local.name}/runs"
  document_id = "deployment"
  fields = jsonencode({ body = { stringValue = jsonencode({
    format = 1
    config = local.config
    build  = { params = local.manifest.params, signature = local.manifest.signature }
  }) } })
  depends_on = [google_pubsub_subscription.this]
}

# It has no lifecycle rule: parked batches and dead letters keep objects here for as long as they wait.
resource "google_storage_bucket" "staging" {
  project                     = var.project_id
  name                        = local.staging_bucket
  location                    = local.staging_location
  labels                      = local.labels
  public_access_prevention    = "enforced"
  uniform_bucket_level_access = true
  deletion_policy             = local.state_policy
  force_destroy               = var.destroy_state
  depends_on                  = [google_project_service.this]

  # Otherwise every staged byte would be billed for a week.
  soft_delete_policy {
    retention_duration_seconds = 0
  }

  dynamic "encryption" {
    for_each = var.customer_key[*]
    content {
      default_kms_key_name = local.key_id
    }
  }

  lifecycle {
    # Moving a bucket means replacing it, and with it the work that it holds.
    ignore_changes = [location]
  }
}

resource "google_bigquery_dataset" "temporary" {
  count                       = local.has_temp_dataset ? 1 : 0
  project                     = var.project_id
  dataset_id                  = replace("${local.name}-temp", "-", "_")
  description                 = "Temporary tables of the weirflow pipeline ${local.manifest.pipeline} (${var.environment})."
  location                    = local.temp_facts.location
  labels                      = local.labels
  default_table_expiration_ms = 7 * 24 * 60 * 60 * 1000
  delete_contents_on_destroy  = true
  depends_on                  = [google_project_service.this]

  dynamic "default_encryption_configuration" {
    for_each = local.temp_facts.keys
    content {
      kms_key_name = default_encryption_configuration.value
    }
  }
}
