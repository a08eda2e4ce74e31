site:
  target: benchmark
  outputs:
    benchmark:
      type: postgres
      host: "{{ env_var('PGHOST') }}"
      port: "{{ env_var('PGPORT') | as_number }}"
      dbname: "{{ env_var('PGDATABASE') }}"
      user: postgres
      password: ""
      schema: public
      threads: 2
