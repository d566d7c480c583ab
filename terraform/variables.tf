variable "alerts" {
  description = "Who is told of dead letters and stalled work: email addresses, and IDs of existing notification channels."
  type = object({
    channels = optional(list(string), [])
    emails   = optional(set(string), [])
  })
  default  = {}
  nullable = false
}

variable "already_granted" {
  description = "Buckets, datasets and topics whose access is arranged elsewhere, so that this module grants nothing on them."
  type = object({
    buckets  = optional(set(string), [])
    datasets = optional(set(string), [])
    topics   = optional(set(string), [])
  })
  default  = {}
  nullable = false
}

variable "build_dir" {
  description = "The folder that `weirflow build` wrote. By default, this module's own."
  type        = string
  default     = null
}

variable "create" {
  description = "The pipeline's buckets, datasets and topics that do not exist yet. They outlive `terraform destroy`. Datasets go in the region unless `dataset_location` is set."
  type = object({
    buckets          = optional(set(string), [])
    dataset_location = optional(string)
    datasets         = optional(set(string), [])
    topics           = optional(set(string), [])
  })
  default  = {}
  nullable = false
}

variable "customer_key" {
  description = "A Cloud KMS key in the region, for all that this module creates. Datasets elsewhere need `bigquery_id`, a key in their location."
  type = object({
    bigquery_id = optional(string)
    id          = string
  })
  default = null
}

variable "destroy_state" {
  description = "Whether `terraform destroy` also deletes the ledger, dead letters and unfinished work. Apply it before destroying."
  type        = bool
  default     = false
  nullable    = false
}

variable "environment" {
  description = "Tells deployments of one pipeline in one project apart."
  type        = string
  default     = "default"
  nullable    = false
  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,29}$", var.environment))
    error_message = "An environment is up to 30 lower-case letters, digits and hyphens, and starts with a letter."
  }
}

variable "extra_datasets" {
  description = "Further datasets that a destination function may choose, as `dataset` or `project:dataset`."
  type        = set(string)
  default     = []
  nullable    = false
  validation {
    condition     = alltrue([for name in var.extra_datasets : can(regex("^([a-z][a-z0-9-]*:)?\\w+$", name))])
    error_message = "Write each dataset like \"sales\" or \"my-project:sales\"."
  }
  validation {
    condition     = length(var.extra_datasets) > 0 || alltrue(local.manifest.openSteps[*].hasKnownDataset)
    error_message = "The build could not tell which datasets these steps use, so list them in extra_datasets: ${join(", ", [for each in local.manifest.openSteps : each.step if !each.hasKnownDataset])}."
  }
}

variable "functions" {
  description = "Sizes by function name, or by `stage` for every stage. `weirflow graph` lists the names."
  type = map(object({
    cpu             = optional(number)
    max_instances   = optional(number)
    memory_mib      = optional(number)
    min_instances   = optional(number)
    timeout_seconds = optional(number)
  }))
  default  = {}
  nullable = false
  validation {
    condition     = length(setsubtract(keys(var.functions), concat(["stage"], local.manifest.functions[*].name))) == 0
    error_message = "The keys may be: ${join(", ", concat(["stage"], local.manifest.functions[*].name))}."
  }
  validation {
    condition     = alltrue([for size in values(var.functions) : coalesce(size.timeout_seconds, 60) >= 60 && coalesce(size.timeout_seconds, 60) <= 540])
    error_message = "A timeout is 60 to 540 seconds, so that Pub/Sub's longest ack deadline covers it and a cold start."
  }
  validation {
    condition     = alltrue([for size in values(var.functions) : coalesce(size.memory_mib, 512) >= 512 && coalesce(size.memory_mib, 512) <= 32768])
    error_message = "memory_mib is 512 to 32768."
  }
  validation {
    condition     = alltrue([for size in values(var.functions) : contains([1, 2, 4, 6, 8], coalesce(size.cpu, 1))])
    error_message = "cpu is 1, 2, 4, 6 or 8."
  }
}

variable "labels" {
  description = "Labels for every resource that takes them."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "params" {
  description = "New values for params that the pipeline was built with. They must leave its graph as it is."
  type        = map(string)
  default     = {}
  nullable    = false
  validation {
    condition     = length(setsubtract(keys(var.params), keys(local.manifest.params))) == 0
    error_message = "This build's params are: ${jsonencode(keys(local.manifest.params))}."
  }
  validation {
    condition     = alltrue([for name in local.manifest.fixedParams : lookup(var.params, name, local.manifest.params[name]) == local.manifest.params[name]])
    error_message = "These params shape the graph, so another value needs another `weirflow build`: ${join(", ", local.manifest.fixedParams)}."
  }
}

variable "project_id" {
  description = "The Google Cloud project to deploy to."
  type        = string
  nullable    = false
  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{4,28}[a-z0-9]$", var.project_id))
    error_message = "Give the project's ID, such as \"my-project-123\", and not its name or number."
  }
}

variable "region" {
  description = "Where the functions run and their state is kept."
  type        = string
  default     = "us-central1"
  nullable    = false
}

variable "schedule" {
  description = "When to start a run of a bounded pipeline, in cron format."
  type = object({
    cron      = string
    time_zone = optional(string, "Etc/UTC")
  })
  default = null
  validation {
    condition     = var.schedule == null || !local.manifest.isLive
    error_message = "This pipeline is event-driven, so it has no runs to schedule."
  }
}

variable "secrets" {
  description = "Environment variables to fill from Secret Manager. `secret` is an ID or `projects/P/secrets/S`."
  type = map(object({
    secret  = string
    used_by = optional(set(string), ["stage"])
    version = optional(string, "latest")
  }))
  default  = {}
  nullable = false
  validation {
    condition     = alltrue([for each in values(var.secrets) : can(regex("^(projects/[^/]+/secrets/)?[\\w-]+$", each.secret))])
    error_message = "Name each secret like \"api-key\" or \"projects/my-project/secrets/api-key\". Never give its value."
  }
  validation {
    condition     = alltrue([for each in values(var.secrets) : length(setsubtract(each.used_by, ["ingest", "load-job", "stage", "tick"])) == 0])
    error_message = "used_by may hold: ingest, load-job, stage, tick."
  }
}

variable "service_accounts" {
  description = "Emails of your own service accounts, in place of those that this module would create. They get the same grants."
  type        = map(string)
  default     = {}
  nullable    = false
  validation {
    condition     = length(setsubtract(keys(var.service_accounts), ["builder", "ingest", "invoker", "load-job", "stage", "tick"])) == 0
    error_message = "The keys may be: builder, ingest, invoker, load-job, stage, tick."
  }
}

variable "vpc_connector" {
  description = "A Serverless VPC Access connector for the functions' outgoing traffic."
  type = object({
    egress = optional(string, "PRIVATE_RANGES_ONLY")
    id     = string
  })
  default = null
  validation {
    condition     = contains(["ALL_TRAFFIC", "PRIVATE_RANGES_ONLY"], try(var.vpc_connector.egress, "ALL_TRAFFIC"))
    error_message = "egress is ALL_TRAFFIC or PRIVATE_RANGES_ONLY."
  }
}
