locals {
  build_dir = coalesce(var.build_dir, path.module)
  manifest  = jsondecode(file("${local.build_dir}/manifest.json"))
  params    = merge(local.manifest.params, var.params)

  # The weirflow command finds a deployment by this name, and reads all else from the record in its database.
  id   = substr(sha256("${var.project_id}/${local.manifest.pipeline}/${var.environment}"), 0, 10)
  slug = join("-", regexall("[a-z0-9]+", lower(substr(local.manifest.pipeline, 0, 12))))
  name = "wf-${local.slug}-${local.id}"

  labels = merge(var.labels, {
    weirflow-environment = var.environment
    weirflow-pipeline    = substr(replace(lower(local.manifest.pipeline), ".", "_"), 0, 63)
  })

  apis = concat(
    ["artifactregistry", "cloudbuild", "cloudfunctions", "cloudresourcemanager", "cloudscheduler", "firestore"],
    ["iam", "logging", "monitoring", "pubsub", "run", "storage"],
    length(local.datasets) + length(local.project_grants) > 0 ? ["bigquery", "bigquerystorage"] : [],
    length(var.secrets) > 0 ? ["secretmanager"] : [],
    var.customer_key != null ? ["cloudkms"] : [],
    var.vpc_connector != null ? ["vpcaccess"] : [],
  )
}

data "google_project" "this" {
  project_id = var.project_id

  lifecycle {
    precondition {
      condition     = local.manifest.format == 1
      error_message = "This build is from another version of weirflow than this module. Build it again."
    }
  }
}

resource "google_project_service" "this" {
  for_each = toset(local.apis)
  project  = var.project_id
  service  = "${each.key}.googleapis.com"
  # Other deployments share the project.
  disable_on_destroy = false
}
