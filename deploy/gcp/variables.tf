variable "project" {
  description = "The id of the project that runs the hub."
  type        = string
}

variable "region" {
  description = "Where the service and its database run."
  type        = string
}

variable "image" {
  description = "The image built from Headwater's Dockerfile, by tag or digest."
  type        = string
}

variable "admins" {
  description = "Who may sign in as the hub's admin, as IAM members such as group:data@example.com."
  type        = set(string)
}

variable "publishers" {
  description = "The projects that send lineage, by id. README.md explains the fields."
  type = map(object({
    used_by    = optional(set(string), [])
    namespaces = optional(list(string), [])
    assets     = optional(list(string), [])
    audit_logs = optional(bool, true)
    transfers  = optional(bool, true)
  }))
  default = {}

  validation {
    # They become words on a line of HEADWATER_OIDC_PRINCIPAL.
    condition = alltrue([
      for pattern in flatten([for each in values(var.publishers) : [each.namespaces, each.assets]]) :
      can(regex("^[^\\s'\"\\\\]+$", pattern))
    ])
    error_message = "A pattern can't be empty, or hold spaces, quotes or backslashes. Write ? for such a character."
  }
}

variable "name" {
  description = "Names the service, and begins the name of everything else."
  type        = string
  default     = "headwater"

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,18}[a-z0-9]$", var.name))
    error_message = "Give 2 to 20 small letters, digits and hyphens, since service accounts' ids are made from it."
  }
}

variable "signing_key_secret" {
  description = "The secret, in the hub's project, whose first version is the key that seals the log."
  type        = string
  default     = "headwater-signing-key"
}

variable "database_tier" {
  description = "Cloud SQL's machine type."
  type        = string
  default     = "db-custom-2-7680"
}

variable "highly_available" {
  description = "Keeps a standby of the database in a second zone, at twice the price."
  type        = bool
  default     = true
}

variable "password_version" {
  description = "Raise it to give the database a new password."
  type        = number
  default     = 1
}

variable "max_instances" {
  description = "The most replicas. Each holds up to 17 connections to the database."
  type        = number
  default     = 4
}

variable "ingress" {
  description = "Cloud Run's ingress. INGRESS_TRAFFIC_INTERNAL_ONLY also shuts out the pushes of other projects."
  type        = string
  default     = "INGRESS_TRAFFIC_ALL"
}

variable "dataplex_location" {
  description = "If set, the hub publishes its lineage to Dataplex in this location of its own project."
  type        = string
  default     = null
}

variable "settings" {
  description = "More of the hub's HEADWATER_ variables. Not for secrets, since they are shown in the console."
  type        = map(string)
  default     = {}
}

variable "deletion_protection" {
  description = "Set it to false, and apply that, before destroying the database."
  type        = bool
  default     = true
}

variable "sources_secret" {
  description = "The id of a secret that holds a headwater.toml. With it, the service also runs `sync --follow`."
  type        = string
  default     = null
}

variable "source_secrets" {
  description = "For each variable that the sources refer to, the id of the secret that holds its value."
  type        = map(string)
  default     = {}
}
