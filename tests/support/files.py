"""Configurations of file rules, and the details of what a check finds with them."""


def details(report, key):
    return next(dict(finding.unit_set) for finding in report.findings if finding.coalesce_key == key)


def files_config(options):
    return f"registry.docs.files = {{ root = 'up', column = 'path', {options} }}"


def two_registries(site, other_root, other_rows):
    site.sql("CREATE TABLE extras (id serial PRIMARY KEY, path text)")
    site.sql("INSERT INTO extras (path) SELECT unnest(%s::text[])", [other_rows])
    site.configure(
        f"{files_config('required = false')}\nregistry.extras.files = {{ root = '{other_root}', column = 'path' }}"
    )
