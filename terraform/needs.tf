# What the pipeline reads and writes under this deployment's params, and so who is granted what.

locals {
  bucket_roles = {
    move-files  = { stage = ["objectUser"] }
    read-files  = { stage = ["objectViewer"] }
    watch-files = { ingest = ["objectViewer"], stage = ["objectViewer"], tick = ["objectViewer"] }
    write-files = { load-job = ["objectUser"] }
    # A message too large for a document waits in the staging bucket.
    stage-messages = { ingest = ["objectUser"] }
    # A load job needs storage.buckets.get, which no object role has.
    stage-files = { load-job = ["legacyBucketReader", "objectUser"], stage = ["legacyBucketReader", "objectUser"], tick = ["objectUser"] }
  }
  dataset_roles = {
    load-table   = { load-job = "dataEditor", stage = "metadataViewer" }
    read-table   = { stage = "dataViewer" }
    sql-read     = { load-job = "dataViewer" }
    sql-write    = { load-job = "dataEditor" }
    stream-table = { load-job = "dataEditor", stage = "dataEditor" }
  }

  needs = concat(
    [for need in local.manifest.needs : {
      to = need.to
      at = join("", [for part in need.at : try(local.params[part.param], part)])
    }],
    [for pair in setproduct(toset(local.manifest.openSteps[*].to), var.extra_datasets) : {
      to = pair[0]
      at = "${pair[1]}.*"
    }],
  )

  bucket_needs = [
    for need in local.needs : merge(need, regex("^gs://(?P<bucket>[^/]+)/?(?P<folder>(?:[^*?\\[{]*/)?)", need.at))
    if contains(keys(local.bucket_roles), need.to)
  ]
  dataset_needs = [
    for need in local.needs : {
      to      = need.to
      dataset = join(":", [for part in regex("^(?:([^:.]+)[:.])?(\\w+)\\.[^.]+$", need.at) : coalesce(part, var.project_id)])
    } if contains(keys(local.dataset_roles), need.to)
  ]
  topic_needs = [
    for need in local.needs : {
      to    = need.to
      topic = startswith(need.at, "projects/") ? need.at : "projects/${var.project_id}/topics/${need.at}"
    } if contains(["publish", "subscribe"], need.to)
  ]

  datasets = toset(local.dataset_needs[*].dataset)

  # BigQuery has no narrower place for these two roles than the project that pays.
  project_grants = distinct(concat(
    [for need in local.needs : { account = "load-job", role = "jobUser", project = var.project_id } if need.to == "load-table"],
    [for need in local.needs : { account = "stage", role = "jobUser", project = coalesce(need.at, var.project_id) } if need.to == "run-jobs"],
    [for need in local.needs : { account = "stage", role = "readSessionUser", project = coalesce(need.at, var.project_id) } if need.to == "open-read-sessions"],
  ))
  job_runners = toset([for grant in local.project_grants : grant.account if grant.role == "jobUser"])
}
