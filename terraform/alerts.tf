locals {
  # Each matches the `event` field of the functions' log entries.
  log_alerts = {
    dead-letters = {
      events = ["dead-letters"]
      title  = "rows were set aside"
      advice = "`weirflow dead-letters` lists them, and `weirflow replay` sends them through again."
    }
    run-failed = {
      events = ["run-failed"]
      title  = "a run failed"
      advice = "`weirflow status` gives the reason."
    }
    silent = {
      events = ["feed-silent"]
      title  = "a feed has gone silent"
      advice = "No file has landed for longer than the pipeline allows. Ask whoever sends them."
    }
    stalled = {
      events = ["held", "parked", "stalled"]
      title  = "work is stalled, parked or held"
      advice = "`weirflow status` shows what is waiting, and why."
    }
  }

  alert_prefix   = "weirflow ${local.manifest.pipeline} (${var.environment})"
  alert_channels = concat(var.alerts.channels, [for channel in google_monitoring_notification_channel.email : channel.name])
}

resource "google_monitoring_notification_channel" "email" {
  for_each     = var.alerts.emails
  project      = var.project_id
  display_name = "${local.alert_prefix}: ${each.key}"
  type         = "email"
  labels       = { email_address = each.key }
  user_labels  = local.labels
  depends_on   = [google_project_service.this]
}

resource "google_monitoring_alert_policy" "log" {
  for_each              = local.log_alerts
  project               = var.project_id
  display_name          = "${local.alert_prefix}: ${each.value.title}"
  combiner              = "OR"
  notification_channels = local.alert_channels
  user_labels           = local.labels
  depends_on            = [google_project_service.this]

  conditions {
    display_name = each.value.title
    condition_matched_log {
      filter = join(" AND ", [
        "resource.type=\"cloud_run_revision\"",
        "resource.labels.service_name=~\"^${local.name}-\"",
        "jsonPayload.event=(${join(" OR ", formatlist("%q", each.value.events))})",
      ])
    }
  }

  alert_strategy {
    notification_rate_limit {
      period = "3600s"
    }
  }

  documentation {
    mime_type = "text/markdown"
    content   = each.value.advice
  }
}

# A function that cannot be reached or cannot start logs nothing of its own.
resource "google_monitoring_alert_policy" "undelivered" {
  project               = var.project_id
  display_name          = "${local.alert_prefix}: messages are not being delivered"
  combiner              = "OR"
  notification_channels = local.alert_channels
  user_labels           = local.labels
  depends_on            = [google_project_service.this]

  conditions {
    display_name = "a message has waited for half an hour"
    condition_threshold {
      filter = join(" AND ", [
        "resource.type=\"pubsub_subscription\"",
        "resource.labels.subscription_id=starts_with(\"${local.topic_prefix}\")",
        "metric.type=\"pubsub.googleapis.com/subscription/oldest_unacked_message_age\"",
      ])
      comparison      = "COMPARISON_GT"
      threshold_value = 1800
      duration        = "300s"
      aggregations {
        alignment_period     = "300s"
        per_series_aligner   = "ALIGN_MAX"
        cross_series_reducer = "REDUCE_MAX"
      }
    }
  }

  documentation {
    mime_type = "text/markdown"
    content   = "A function is failing, or has too few instances for its load. Look at the logs of the functions named ${local.name}-*."
  }
}
