# For the build of test/terraform/fixtures/feed.ts.

mock_provider "google" {
  source = "./tests/mocks"
}

variables {
  project_id = "weirflow-test"
}

run "defaults" {
  command = plan

  assert {
    condition     = google_storage_notification.this["landing"].object_name_prefix == "orders/"
    error_message = "Only the watched folder should notify."
  }

  assert {
    condition     = google_bigquery_dataset.temporary[0].location == "US" && google_storage_bucket.staging.location == "US-CENTRAL1"
    error_message = "Temporary tables go beside the destination, and staging in the region within it."
  }

  assert {
    condition     = length(google_storage_bucket.created) + length(google_bigquery_dataset.created) == 0
    error_message = "The user's buckets and datasets are created only on request."
  }

  assert {
    condition     = google_firestore_field.this["seen expiresAt"].ttl_config != [] && length(google_firestore_field.this["work *"].index_config[0].indexes) == 0
    error_message = "The TTL and the exemptions must be declared."
  }
}

run "promoted" {
  command = plan

  variables {
    environment = "prod"
    params      = { bucket = "prod-landing", dataset = "other-project:prod_sales" }
  }

  assert {
    condition     = keys(google_storage_notification.this) == ["prod-landing"] && !contains([for grant in google_storage_bucket_iam_member.this : grant.bucket], "landing")
    error_message = "The trigger and the grants must follow the bucket."
  }

  assert {
    condition     = toset([for grant in google_bigquery_dataset_access.this : "${grant.project}:${grant.dataset_id}"]) == toset(["other-project:prod_sales"])
    error_message = "The grants must follow the dataset."
  }

  assert {
    condition     = jsondecode(google_cloudfunctions2_function.this["tick"].service_config[0].environment_variables.WEIRFLOW_CONFIG).params == { bucket = "prod-landing", dataset = "other-project:prod_sales", feed = "orders" }
    error_message = "The functions must get the new values, and the built ones for the rest."
  }

  assert {
    condition = length(setintersection(
      concat([output.name, output.staging_bucket], values(output.functions), values(output.service_accounts)),
      concat([run.defaults.name, run.defaults.staging_bucket], values(run.defaults.functions), values(run.defaults.service_accounts)),
    )) == 0
    error_message = "Two environments must share no resource."
  }
}

run "created" {
  command = plan

  variables {
    create = { buckets = ["landing"], datasets = ["sales"], dataset_location = "asia-east1" }
  }

  assert {
    condition     = google_storage_bucket.created["landing"].deletion_policy == "ABANDON" && google_bigquery_dataset.created["sales"].deletion_policy == "ABANDON"
    error_message = "A destroy must leave the user's files and tables."
  }

  assert {
    condition     = google_bigquery_dataset.temporary[0].location == "asia-east1" && google_storage_bucket.staging.location == "ASIA-EAST1"
    error_message = "Temporary tables and staging must be in the destination's location."
  }
}

run "customised" {
  command = plan

  variables {
    alerts           = { emails = ["night-shift@example.com"] }
    already_granted  = { buckets = ["landing"] }
    customer_key     = { id = "projects/keys-project/locations/us-central1/keyRings/ring/cryptoKeys/key" }
    extra_datasets   = ["archive"]
    functions        = { stage = { max_instances = 5 }, stage-read-orders = { memory_mib = 8192, timeout_seconds = 300 } }
    labels           = { team = "data" }
    secrets          = { API_KEY = { secret = "projects/vault-project/secrets/api-key" } }
    service_accounts = { stage = "own-stage@weirflow-test.iam.gserviceaccount.com" }
    vpc_connector    = { id = "projects/weirflow-test/locations/us-central1/connectors/private" }
  }

  assert {
    condition = alltrue([
      for service in google_cloudfunctions2_function.this["stage-read-orders"].service_config :
      [service.available_memory, service.available_cpu, service.max_instance_count, jsondecode(service.environment_variables.WEIRFLOW_CONFIG).timeoutMs] == ["8Gi", "2", 5, 300000]
    ])
    error_message = "A stage's own size must win over that of all stages, and its code must learn its timeout."
  }

  assert {
    condition     = !contains(keys(google_service_account.this), "stage") && google_secret_manager_secret_iam_member.this["stage API_KEY"].member == "serviceAccount:own-stage@weirflow-test.iam.gserviceaccount.com"
    error_message = "The user's own account must take the place and the grants of the module's."
  }

  assert {
    condition = alltrue([
      for name, function in google_cloudfunctions2_function.this :
      length(function.service_config[0].secret_environment_variables) == (startswith(name, "stage-") ? 1 : 0)
      && function.labels.team == "data" && function.kms_key_name == var.customer_key.id && function.service_config[0].vpc_connector == var.vpc_connector.id
    ])
    error_message = "Every function gets the labels, key and connector, and only stages get the secret."
  }

  assert {
    condition = toset(concat(
      [google_storage_bucket.staging.encryption[0].default_kms_key_name, google_firestore_database.this.cmek_config[0].kms_key_name],
      [for topic in google_pubsub_topic.function : topic.kms_key_name],
    )) == toset([var.customer_key.id])
    error_message = "All stored state must be under the customer's key."
  }

  assert {
    condition     = !contains([for grant in google_storage_bucket_iam_member.this : grant.bucket], "landing") && contains(keys(google_bigquery_dataset_access.this), "load-job dataEditor weirflow-test:archive")
    error_message = "already_granted must drop grants, and extra_datasets add them."
  }
}

run "refused" {
  command = plan

  variables {
    functions = { stage-misspelt = {} }
    params    = { feed = "returns" }
    schedule  = { cron = "0 3 * * *" }
    secrets   = { API_KEY = { secret = "the value itself!" } }
  }

  expect_failures = [var.functions, var.params, var.schedule, var.secrets]
}
