# Google is mocked, so this needs no credentials or network. The values are those that Google would make up.
mock_provider "google" {
  mock_data "google_project" {
    defaults = { number = "550011" }
  }
  mock_resource "google_service_account" {
    defaults = {
      name   = "projects/lineage-hub/serviceAccounts/mocked@lineage-hub.iam.gserviceaccount.com"
      member = "serviceAccount:mocked@lineage-hub.iam.gserviceaccount.com"
    }
  }
  mock_resource "google_sql_database_instance" {
    defaults = { connection_name = "lineage-hub:europe-west2:headwater" }
  }
  mock_resource "google_logging_project_sink" {
    defaults = { writer_identity = "serviceAccount:service-550011@gcp-sa-logging.iam.gserviceaccount.com" }
  }
}

override_resource {
  target = google_service_account.admin
  values = {
    email = "headwater-admin@lineage-hub.iam.gserviceaccount.com"
    name  = "projects/lineage-hub/serviceAccounts/headwater-admin@lineage-hub.iam.gserviceaccount.com"
  }
}

override_resource {
  target = module.publisher["fernhill"].google_service_account.publisher
  values = {
    email = "headwater-publisher@fernhill.iam.gserviceaccount.com"
    name  = "projects/fernhill/serviceAccounts/headwater-publisher@fernhill.iam.gserviceaccount.com"
  }
}

override_resource {
  target = module.publisher["fernhill"].google_service_account.push
  values = {
    email = "headwater-push@fernhill.iam.gserviceaccount.com"
    name  = "projects/fernhill/serviceAccounts/headwater-push@fernhill.iam.gserviceaccount.com"
  }
}

override_resource {
  target = module.publisher["quiet-one"].google_service_account.publisher
  values = {
    email = "headwater-publisher@quiet-one.iam.gserviceaccount.com"
    name  = "projects/quiet-one/serviceAccounts/headwater-publisher@quiet-one.iam.gserviceaccount.com"
  }
}

override_data {
  target = module.publisher["quiet-one"].data.google_project.this
  values = { number = "660022" }
}

variables {
  project = "lineage-hub"
  region  = "europe-west2"
  image   = "headwater:test"
  admins  = ["group:data-platform@example.com"]
}

run "with_no_publishers" {
  command = plan

  assert {
    condition     = keys(google_project_iam_member.hub) == ["roles/cloudsql.client"]
    error_message = "The hub has a role that it doesn't need."
  }
}

run "a_pattern_cannot_add_a_principal" {
  command = plan

  variables {
    publishers = { fernhill = { namespaces = ["a\nsomeone@example.com=admin"] } }
  }

  expect_failures = [var.publishers]
}

run "sources" {
  command = plan

  variables {
    sources_secret = "headwater-sources"
    source_secrets = { READER_PASSWORD = "reader-password" }
  }

  assert {
    condition     = google_cloud_run_v2_service.hub.template[0].containers[1].args == tolist(["sync", "--follow"])
    error_message = "Nothing keeps the sources current."
  }

  assert {
    condition     = length(google_secret_manager_secret_iam_member.hub) == 4
    error_message = "The hub can't read the sources' secrets."
  }
}

run "whole" {
  variables {
    dataplex_location = "eu"
    publishers = {
      fernhill = {
        used_by    = ["serviceAccount:airflow@fernhill.iam.gserviceaccount.com"]
        namespaces = ["etl"]
        assets     = ["gs://fernhill-exports/*", "bigquery:quiet-one.shared.totals"]
      }
      quiet-one = { audit_logs = false, transfers = false }
    }
  }

  assert {
    condition     = output.publishers["quiet-one"].transfer_topic == null && length(local.principals) == 4
    error_message = "A project that pushes nothing has a topic or a push account."
  }
}
