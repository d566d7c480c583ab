# The code has a bucket of its own, which no function can write to.
resource "google_storage_bucket" "source" {
  project                     = var.project_id
  name                        = "wf-${local.id}-source"
  location                    = var.region
  labels                      = local.labels
  public_access_prevention    = "enforced"
  uniform_bucket_level_access = true
  force_destroy               = true
  depends_on                  = [google_project_service.this]

  dynamic "encryption" {
    for_each = var.customer_key[*]
    content {
      default_kms_key_name = local.key_id
    }
  }
}

# Named by its hash, so that the functions are rebuilt exactly when the code changes.
resource "google_storage_bucket_object" "bundle" {
  bucket = google_storage_bucket.source.name
  name   = "${filesha256("${local.build_dir}/bundle.zip")}.zip"
  source = "${local.build_dir}/bundle.zip"

  lifecycle {
    ignore_changes = [source]
  }
}

resource "google_artifact_registry_repository" "images" {
  project       = var.project_id
  location      = var.region
  repository_id = local.name
  format        = "DOCKER"
  labels        = local.labels
  kms_key_name  = local.key_id
  depends_on    = [google_project_service.this]

  cleanup_policies {
    id     = "replaced-images"
    action = "DELETE"
    condition {
      tag_state  = "UNTAGGED"
      older_than = "${30 * 24 * 60 * 60}s"
    }
  }
}

resource "google_artifact_registry_repository_iam_member" "builder" {
  project    = var.project_id
  location   = var.region
  repository = google_artifact_registry_repository.images.repository_id
  role       = "roles/artifactregistry.writer"
  member     = local.members.builder
}

resource "google_project_iam_member" "builder_logs" {
  project = var.project_id
  role    = "roles/logging.logWriter"
  member  = local.members.builder
}

# The build reads Google's copy of the bundle, from a bucket that does not exist before the first deploy.
resource "google_project_iam_member" "builder_source" {
  project = var.project_id
  role    = "roles/storage.objectViewer"
  member  = local.members.builder

  condition {
    title = local.name
    expression = join(" || ", [
      for prefix in ["gcf-v2-sources-", "gcf-v2-uploads-", "run-sources-", "${google_storage_bucket.source.name}/"] :
      "resource.name.startsWith(\"projects/_/buckets/${prefix}\")"
    ])
  }
}
