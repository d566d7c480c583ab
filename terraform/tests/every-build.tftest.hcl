# What holds for the build of any pipeline.

mock_provider "google" {
  source = "./tests/mocks"
}

variables {
  project_id = "weirflow-test"
}

run "deploy" {
  assert {
    condition     = toset(keys(google_cloudfunctions2_function.this)) == toset(local.manifest.functions[*].name) && keys(google_pubsub_topic.function) == keys(google_cloudfunctions2_function.this)
    error_message = "Each function of the plan must be deployed, with a topic."
  }

  assert {
    condition = alltrue([
      for function in google_cloudfunctions2_function.this :
      function.build_config[0].runtime == "nodejs24" && function.service_config[0].min_instance_count == 0 && function.service_config[0].ingress_settings == "ALLOW_INTERNAL_ONLY"
    ])
    error_message = "Functions must run on Node 24, scale to zero and be closed to the internet."
  }

  assert {
    condition = alltrue(concat(
      [for function in google_cloudfunctions2_function.this : can(regex("^[a-z][a-z0-9-]{2,47}[a-z0-9]$", function.name))],
      [for account in google_service_account.this : can(regex("^[a-z][a-z0-9-]{4,28}[a-z0-9]$", account.account_id))],
      [can(regex("^[a-z][a-z0-9-]{2,61}[a-z0-9]$", google_firestore_database.this.name))],
      [length(distinct(values(output.functions))) == length(output.functions)],
    ))
    error_message = "Every name must be distinct, and fit its service's rule."
  }

  assert {
    condition = alltrue([
      for key, subscription in google_pubsub_subscription.this :
      subscription.ack_deadline_seconds > google_cloudfunctions2_function.this[local.subscriptions[key].function].service_config[0].timeout_seconds
      && length(subscription.retry_policy) == 1 && subscription.expiration_policy[0].ttl == ""
    ])
    error_message = "A subscription must outwait its function, retry with backoff and never expire."
  }

  assert {
    condition = alltrue([
      for key, subscription in google_pubsub_subscription.this :
      google_cloud_run_v2_service_iam_member.invoker[local.subscriptions[key].function].member == "serviceAccount:${subscription.push_config[0].oidc_token[0].service_account_email}"
    ])
    error_message = "A subscription must push as an account that may invoke its function."
  }

  assert {
    condition     = length(google_storage_notification.this) == 0 || one(google_pubsub_topic_iam_member.storage_agent[*].role) == "roles/pubsub.publisher"
    error_message = "Cloud Storage must be allowed to publish its notifications."
  }

  assert {
    condition     = length(google_storage_bucket.staging.lifecycle_rule) == 0 && !contains(keys(google_storage_notification.this), output.staging_bucket)
    error_message = "Nothing may expire or watch staged objects."
  }

  assert {
    condition     = google_storage_bucket.staging.deletion_policy == "ABANDON" && google_firestore_database.this.deletion_policy == "ABANDON"
    error_message = "By default, dead letters and the ledger must outlive a destroy."
  }

  assert {
    condition     = length(setsubtract([for grant in google_project_iam_member.bigquery : grant.role], ["roles/bigquery.jobUser", "roles/bigquery.readSessionUser"])) == 0
    error_message = "No role that reaches tables may be granted on the project."
  }

  assert {
    condition     = alltrue([for grant in google_project_iam_member.firestore : endswith(grant.condition[0].expression, "/databases/${output.name}\"")])
    error_message = "Access to Firestore must end at this deployment's database."
  }

  assert {
    condition     = length(distinct(values(output.service_accounts))) == length(distinct(local.manifest.functions[*].kind)) + 2
    error_message = "Each kind of function, the invoker and the builder must have an account of its own."
  }
}
