# Each function is called by a push subscription of this module's own. Eventarc's would drop an event after a day,
# and Terraform could set neither its ack deadline nor a prefix for the bucket.

locals {
  topic_prefix = "${local.name}-"

  subscriptions = merge(
    { for name in keys(local.functions) : name => {
      name     = "${local.topic_prefix}${name}"
      function = name
      topic    = "projects/${var.project_id}/topics/${local.topic_prefix}${name}"
      is_input = false
    } },
    { for topic in toset([for need in local.topic_needs : need.topic if need.to == "subscribe"]) : topic => {
      name     = "${local.topic_prefix}input-${substr(sha256(topic), 0, 10)}"
      function = "ingest"
      topic    = topic
      is_input = true
    } },
  )

  watched_folders = { for need in local.bucket_needs : need.bucket => need.folder... if need.to == "watch-files" }
}

resource "google_pubsub_topic" "function" {
  for_each     = local.functions
  project      = var.project_id
  name         = "${local.topic_prefix}${each.key}"
  labels       = local.labels
  kms_key_name = local.key_id
  depends_on   = [google_project_service.this]
}

resource "google_pubsub_subscription" "this" {
  for_each             = local.subscriptions
  project              = var.project_id
  name                 = each.value.name
  topic                = each.value.topic
  labels               = local.labels
  ack_deadline_seconds = 600
  # An old tick is of no use, but an input's messages exist nowhere else.
  message_retention_duration = each.key == "tick" ? "3600s" : "604800s"

  # A quiet subscription would otherwise be deleted after 31 days.
  expiration_policy {
    ttl = ""
  }

  retry_policy {
    minimum_backoff = "10s"
    maximum_backoff = "600s"
  }

  push_config {
    # The Functions Framework takes the topic from the path.
    push_endpoint = "${google_cloudfunctions2_function.this[each.value.function].service_config[0].uri}/${each.value.topic}"
    oidc_token {
      service_account_email = local.emails.invoker
      audience              = google_cloudfunctions2_function.this[each.value.function].service_config[0].uri
    }
  }

  depends_on = [
    google_cloud_run_v2_service_iam_member.invoker,
    google_pubsub_topic.created,
    google_pubsub_topic.function,
    google_service_account_iam_member.push_tokens,
  ]
}

resource "google_pubsub_topic_iam_member" "storage_agent" {
  count   = length(local.watched_folders) > 0 ? 1 : 0
  project = var.project_id
  topic   = google_pubsub_topic.function["ingest"].name
  role    = "roles/pubsub.publisher"
  member  = local.agents.storage
}

# One for each bucket, since a bucket allows only ten.
resource "google_storage_notification" "this" {
  for_each           = local.watched_folders
  bucket             = each.key
  topic              = local.subscriptions.ingest.topic
  event_types        = ["OBJECT_FINALIZE"]
  payload_format     = "JSON_API_V1"
  object_name_prefix = try(coalesce(one(distinct(each.value))), null)
  depends_on         = [google_pubsub_subscription.this, google_pubsub_topic_iam_member.storage_agent, google_storage_bucket.created]
}

resource "google_cloud_scheduler_job" "tick" {
  project    = var.project_id
  region     = var.region
  name       = "${local.name}-tick"
  schedule   = "* * * * *"
  time_zone  = "Etc/UTC"
  depends_on = [google_pubsub_subscription.this]

  pubsub_target {
    topic_name = local.subscriptions.tick.topic
    data       = base64encode("tick")
  }
}

resource "google_cloud_scheduler_job" "run" {
  count      = var.schedule == null ? 0 : 1
  project    = var.project_id
  region     = var.region
  name       = "${local.name}-run"
  schedule   = var.schedule.cron
  time_zone  = var.schedule.time_zone
  depends_on = [google_pubsub_subscription.this]

  pubsub_target {
    topic_name = local.subscriptions.tick.topic
    data       = base64encode("run")
    attributes = { weirflow-run = tostring(local.manifest.maxBadRows) }
  }
}
