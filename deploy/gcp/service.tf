resource "google_service_account" "hub" {
  account_id   = "${var.name}-hub"
  display_name = "Runs the Headwater hub"

  depends_on = [google_project_service.hub]
}

resource "google_project_iam_member" "hub" {
  for_each = toset(concat(
    ["roles/cloudsql.client"],
    local.to_dataplex ? ["roles/datalineage.producer", "roles/dataplex.catalogEditor"] : [],
  ))

  project = var.project
  role    = each.key
  member  = google_service_account.hub.member
}

resource "google_secret_manager_secret_iam_member" "hub" {
  for_each = merge(
    {
      password    = google_secret_manager_secret.password.secret_id
      signing_key = var.signing_key_secret
    },
    var.sources_secret == null ? {} : { sources = var.sources_secret },
    { for name, secret in var.source_secrets : "source ${name}" => secret },
  )

  secret_id = each.value
  role      = "roles/secretmanager.secretAccessor"
  member    = google_service_account.hub.member
}

resource "google_cloud_run_v2_service" "hub" {
  name                = var.name
  location            = var.region
  ingress             = var.ingress
  deletion_protection = false # it holds no state

  # Cloud Run's own check would refuse the hub's tokens, and cut the signature off Google's. The hub checks both.
  invoker_iam_disabled = true

  template {
    service_account       = google_service_account.hub.email
    execution_environment = "EXECUTION_ENVIRONMENT_GEN2"

    # Sealing, SQL parsing and publishing go on between requests, so one replica stays up, with its CPU.
    scaling {
      min_instance_count = 1
      max_instance_count = var.max_instances
    }

    containers {
      image = var.image
      args  = ["serve", "--host", "0.0.0.0"]

      ports {
        container_port = 8080
      }

      resources {
        limits            = { cpu = "2", memory = "2Gi" }
        cpu_idle          = false
        startup_cpu_boost = true
      }

      dynamic "env" {
        for_each = local.environment
        content {
          name  = env.key
          value = env.value
        }
      }

      env {
        name = "PGPASSWORD"
        value_source {
          secret_key_ref {
            secret  = google_secret_manager_secret.password.secret_id
            version = google_secret_manager_secret_version.password.version
          }
        }
      }

      volume_mounts {
        name       = "signing-key"
        mount_path = "/secrets"
      }

      volume_mounts {
        name       = "cloudsql"
        mount_path = "/cloudsql"
      }

      startup_probe {
        period_seconds    = 5
        timeout_seconds   = 4
        failure_threshold = 48
        http_get {
          path = "/readyz"
        }
      }

      # Not /readyz: a restart doesn't bring a database back.
      liveness_probe {
        period_seconds    = 30
        timeout_seconds   = 10
        failure_threshold = 3
        http_get {
          path = "/healthz"
        }
      }
    }

    # Every replica has one, and the one that holds the lease does the work.
    dynamic "containers" {
      for_each = toset(var.sources_secret == null ? [] : ["sync"])
      content {
        name  = containers.key
        image = var.image
        args  = ["sync", "--follow"]

        resources {
          limits   = { cpu = "1", memory = "1Gi" }
          cpu_idle = false
        }

        dynamic "env" {
          for_each = merge(local.environment, { HEADWATER_SETTINGS = "/sources/headwater.toml" })
          content {
            name  = env.key
            value = env.value
          }
        }

        dynamic "env" {
          for_each = merge(var.source_secrets, { PGPASSWORD = google_secret_manager_secret.password.secret_id })
          content {
            name = env.key
            value_source {
              secret_key_ref {
                secret  = env.value
                version = "latest"
              }
            }
          }
        }

        dynamic "volume_mounts" {
          for_each = { signing-key = "/secrets", cloudsql = "/cloudsql", sources = "/sources" }
          content {
            name       = volume_mounts.key
            mount_path = volume_mounts.value
          }
        }
      }
    }

    dynamic "volumes" {
      for_each = var.sources_secret == null ? [] : [var.sources_secret]
      content {
        name = "sources"
        secret {
          secret = volumes.value
          items {
            path    = "headwater.toml"
            version = "latest"
          }
        }
      }
    }

    volumes {
      name = "signing-key"
      secret {
        secret = var.signing_key_secret
        items {
          path    = "signing.key"
          version = "1" # not the latest, since a chain of seals can't change its key
        }
      }
    }

    volumes {
      name = "cloudsql"
      cloud_sql_instance {
        instances = [google_sql_database_instance.hub.connection_name]
      }
    }
  }

  depends_on = [google_project_iam_member.hub, google_secret_manager_secret_iam_member.hub]
}

locals {
  socket = "/cloudsql/${google_sql_database_instance.hub.connection_name}"

  environment = merge(
    {
      HEADWATER_HUB            = "postgresql://${google_sql_user.hub.name}@/${google_sql_database.hub.name}?host=${local.socket}"
      HEADWATER_KEY_FILE       = "/secrets/signing.key"
      HEADWATER_LOG_FORMAT     = "json"
      HEADWATER_OIDC_ISSUER    = "https://accounts.google.com"
      HEADWATER_OIDC_AUDIENCE  = local.url
      HEADWATER_OIDC_PRINCIPAL = join("\n", local.principals)
      HEADWATER_PROJECT_NUMBER = join(",", [for id, each in module.publisher : "${each.number}=${id}"])
    },
    local.to_dataplex ? { HEADWATER_PUBLISH = "dataplex --project ${var.project} --location ${var.dataplex_location}" } : {},
    var.settings,
  )
}
