locals {
  # A stage is bound by its CPU, and one file that crashes it must not take others with it. The rest mostly wait.
  default_sizes = {
    ingest   = { concurrency = 20, max_instances = 10, memory_mib = 512 }
    load-job = { concurrency = 4, max_instances = 10, memory_mib = 1024 }
    stage    = { concurrency = 1, max_instances = 30, memory_mib = 2048 }
    tick     = { concurrency = 1, max_instances = 2, memory_mib = 512 }
  }
  given_sizes = { for key, size in var.functions : key => { for name, value in size : name => value if value != null } }

  functions = {
    for function in local.manifest.functions : function.name => merge(
      { kind = function.kind, min_instances = 0, timeout_seconds = 540 },
      local.default_sizes[function.kind],
      try(local.given_sizes[function.kind], {}),
      try(local.given_sizes[function.name], {}),
    )
  }

  # Cloud Run allows 49 characters.
  function_ids = {
    for name in keys(local.functions) : name => (
      length("${local.name}-${name}") <= 49 ? "${local.name}-${name}" : "${substr("${local.name}-${name}", 0, 43)}${substr(sha256(name), 0, 6)}"
    )
  }

  config = merge(
    {
      projectId          = var.project_id
      namespace          = local.name
      firestoreDatabase  = google_firestore_database.this.name
      stagingLocation    = "gs://${google_storage_bucket.staging.name}"
      topicPrefix        = local.topic_prefix
      subscriptionTopics = { for each in values(local.subscriptions) : "projects/${var.project_id}/subscriptions/${each.name}" => each.topic if each.is_input }
      params             = local.params
    },
    # A copy job cannot cross locations, so with several, each temporary table goes beside its destination.
    { for dataset in google_bigquery_dataset.temporary : "tempDataset" => dataset.dataset_id if length(local.job_locations) <= 1 || length(local.loaded_datasets) == 0 },
  )
}

resource "google_cloudfunctions2_function" "this" {
  for_each     = local.functions
  project      = var.project_id
  location     = var.region
  name         = local.function_ids[each.key]
  description  = "weirflow: ${each.key} of ${local.manifest.pipeline} (${var.environment})"
  labels       = local.labels
  kms_key_name = local.key_id

  build_config {
    runtime           = "nodejs24"
    entry_point       = each.key
    docker_repository = "projects/${var.project_id}/locations/${var.region}/repositories/${google_artifact_registry_repository.images.repository_id}"
    service_account   = "projects/${var.project_id}/serviceAccounts/${local.emails.builder}"
    source {
      storage_source {
        bucket = google_storage_bucket_object.bundle.bucket
        object = google_storage_bucket_object.bundle.name
      }
    }
  }

  service_config {
    service_account_email = local.emails[each.value.kind]
    ingress_settings      = "ALLOW_INTERNAL_ONLY"
    available_memory      = each.value.memory_mib % 1024 == 0 ? "${each.value.memory_mib / 1024}Gi" : "${each.value.memory_mib}Mi"
    # By default, the fewest that Cloud Run allows with this much memory.
    available_cpu                    = try(each.value.cpu, [for cpu in [1, 2, 4, 6, 8] : cpu if each.value.memory_mib <= cpu * 4096][0])
    timeout_seconds                  = each.value.timeout_seconds
    min_instance_count               = each.value.min_instances
    max_instance_count               = each.value.max_instances
    max_instance_request_concurrency = each.value.concurrency
    vpc_connector                    = try(var.vpc_connector.id, null)
    vpc_connector_egress_settings    = try(var.vpc_connector.egress, null)

    environment_variables = {
      WEIRFLOW_CONFIG = jsonencode(merge(local.config, { timeoutMs = each.value.timeout_seconds * 1000 }))
      # The service sets this by itself, which would otherwise show as a change in every plan.
      LOG_EXECUTION_ID = "true"
    }

    dynamic "secret_environment_variables" {
      for_each = { for key, secret in local.secrets : key => secret if contains(secret.used_by, each.value.kind) }
      iterator = secret
      content {
        key        = secret.key
        project_id = secret.value.project
        secret     = secret.value.secret
        version    = secret.value.version
      }
    }
  }

  # No code runs before it has all of its access and indexes.
  depends_on = [
    google_artifact_registry_repository_iam_member.builder,
    google_bigquery_dataset_access.temporary,
    google_bigquery_dataset_access.this,
    google_firestore_field.this,
    google_firestore_index.this,
    google_project_iam_member.bigquery,
    google_project_iam_member.builder_logs,
    google_project_iam_member.builder_source,
    google_project_iam_member.firestore,
    google_pubsub_topic_iam_member.publish,
    google_pubsub_topic_iam_member.wake,
    google_secret_manager_secret_iam_member.this,
    google_storage_bucket_iam_member.this,
  ]
}

# The role belongs on the Cloud Run service behind the function. Without it, nothing is ever delivered.
resource "google_cloud_run_v2_service_iam_member" "invoker" {
  for_each = local.functions
  project  = var.project_id
  location = var.region
  name     = google_cloudfunctions2_function.this[each.key].name
  role     = "roles/run.invoker"
  member   = local.members.invoker

  lifecycle {
    replace_triggered_by = [google_cloudfunctions2_function.this[each.key].id]
  }
}
