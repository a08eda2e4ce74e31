name: site
profile: site
flags:
  send_anonymous_usage_stats: false
  # Only building models needs the cache of relations.
  populate_cache: false
data_tests:
  # A test that warns reports its count, and lets `dbt test` exit 0.
  +severity: warn
