{# dbt has no test that measures a table. It counts the rows that a test selects, so this one selects them all. #}
{% test row_count(model) %}
select 1 from {{ model }}
{% endtest %}
