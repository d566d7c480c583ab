output "functions" {
  description = "The Cloud Function behind each of the pipeline's functions."
  value       = { for name, function in google_cloudfunctions2_function.this : name => function.name }
}

output "name" {
  description = "The deployment's name, which is also that of its Firestore database."
  value       = local.name
}

output "service_accounts" {
  description = "The accounts' emails, for granting whatever else the pipeline's own code calls."
  value       = local.emails
}

output "staging_bucket" {
  description = "The bucket that holds work in progress."
  value       = google_storage_bucket.staging.name
}
