"""Each sample marks with BAD, in a comment, exactly the lines that must be found."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stocktake.catalog.hardcode.paths import review_source
from stocktake.catalog.hardcode.vocabulary import Vocabulary

VOCABULARY = Vocabulary(["CAT-001", "CAT-DOT", "posts", "ALL"])

JAVASCRIPT = """
// record_count: 309, 'CAT-PHA' and a.record_count - a.actual_count
/* 'CAT-001' */ const names = ['posts', 'ALL', 'UTF-8', 'SHA-256', 'CAT', 'CAT-', 'cat-001', 'BOBCAT-001', 'CAT-food']
rows.push({ code: "CAT-PHA" }) // BAD
const code = `CAT-002` // BAD
const made = `CAT-${n}`, help = 'see CAT-001, where record_count: 309', CAT_001 = /CAT-001/
const blank = { record_count: 0, actual_count: null, orphan_count: 0.0, size: 309, old_record_count: 4 }
const tools = {
  record_count: 309, // BAD
  'actual_count': '163', // BAD
  ['orphan_count']: -1, // BAD
  recordCount: 1_000, // BAD
}
row.record_count = 0x10 // BAD
row['record_count'] = (309) // BAD
row.record_count ??= 309 // BAD
row.record_count += 146 // BAD
row.record_count += 1; row.record_count++; row.record_count += rows.length
row.record_count = rows.length + 146 // BAD
row.record_count = ok ? rows.length : 309 // BAD
row.orphan_count = orphaned ? 1 : 0
row.record_count = list.slice(0, 20).length
const shown = row.record_count ?? 309 // BAD
const share = n / (row.record_count || 1), thousands = row.record_count / 1000
const { record_count = 309 } = row // BAD
function f(record_count = 309) {} // BAD
class A { record_count = 309 } // BAD
counts.set('record_count', 309) // BAD
pad('record_count', 12); row[record_count] = 5
const total = rows.reduce((sum, row) => sum + row.record_count, 0), delta = a.record_count - b.record_count
const lost = row.record_count - row.actual_count // BAD
const gone = Math.max(0, (row?.record_count ?? 0) - Number(row['actual_count'] || 0)) // BAD
const all = rows.reduce((sum, row) => sum + row.record_count - row.actual_count, 0) // BAD
const text = row.record_count + ' of ' + row.actual_count, differs = row.record_count !== row.actual_count
if (row.record_count === 309 || row.record_count > 50) more()
const apart = Math.abs(row.record_count) - Math.max(0, row.actual_count) // BAD
const bar = Math.min(row.record_count, 100); row.record_count = Math.min(rows.length, 100)
const [recordCount, setRecordCount] = useState(309) // BAD
const [actualCount, setActualCount] = useState(0), [orphanCount] = await countPage(2)
find({ sort: { record_count: -1 }, projection: { record_count: 1 } }).sort({ actual_count: 1 })
update({ $set: { record_count: 1 } }) // BAD
update({ $inc: { record_count: 146 } }) // BAD
db.query('SELECT record_count - actual_count FROM catalog') // BAD
db.query('SELECT * FROM catalog WHERE code = \\'CAT-PHA\\'') // BAD
db.query(/* BAD */ sql`
  update ${table} set record_count = 309 where id = ${id}`)
db.query(`UPDATE catalog SET record_count = ${n} WHERE code = 'CAT-${n}' AND record_count = 5`)
db.query('SELECT 5 AS record_count -- stocktake-allow: a probe')
say("Select 'CAT-001' from the list", "select 'CAT-001' to see its record_count (or 5")
const waived = 'CAT-001' // stocktake-allow: the route is this registry's own page
// stocktake-allow: a placeholder while loading
const skeleton = { record_count: 3 }
const after = { record_count: 3 } // BAD
const faked = ['CAT-001', 'stocktake-allow: only a string'] // BAD
"""
TYPESCRIPT = """
interface Row { record_count: number; actual_count?: number }
const record_count: number = 309 // BAD
const lost = row.record_count! - (row.actual_count as number) // BAD
class A { private recordCount = 309 } // BAD
function f(record_count: number = 309) {} // BAD
const cast = <number>row.record_count
"""
JSX = """
const a = <Row record_count={309} /> // BAD
const b = <Row code="CAT-PHA" /> // BAD
const c = <Row record_count={row.record_count} span={3}>CAT-001 is a code</Row>
const d = <td>
  CAT-PHA {/* BAD */}
  {row.record_count - row.actual_count} {/* BAD */}
  {/* stocktake-allow: a legend */}
  <b>CAT-001</b>
</td>
"""
PYTHON = '''
"""CAT-001"""
# record_count = 309
def f(row, record_count=0):
    """Sets record_count = 309."""
    record_count += 1
    row.record_count = len(rows[:20])
    rows.append({"code": "CAT-PHA"})  # BAD
    rows.append({"record_count": 309})  # BAD
    Row(actual_count=163)  # BAD
    row["record_count"] = 309  # BAD
    row.record_count: int = 309  # BAD
    name, record_count = "tools", 309  # BAD
    size, record_count = 309, 0
    setattr(row, "record_count", 309)  # BAD
    shown = row.get("record_count", 309)  # BAD
    lost = row.get("record_count", 0) - (row["actual_count"] or 0)  # BAD
    lost = sum(r.record_count for r in rows) - sum(r.actual_count for r in rows)  # BAD
    lost = F("record_count") - F("actual_count")  # BAD
    print(f"{row.record_count - row.actual_count}")  # BAD
    print("%d of %d" % (row.record_count, row.actual_count), f"CAT-{n}")
    record_count = len(rows) - 2
    record_count = 309 - len(rows)  # BAD
    rows.aggregate([{"$sort": {"record_count": -1}}])
    """select 146 as record_count"""
    run(f"UPDATE {table} SET record_count = 146 WHERE id = %s")  # BAD
    run("SELECT code, "  # BAD
        "record_count - actual_count FROM catalog")
    run("UPDATE catalog SET record_count = %(n)s WHERE id = 5")
    code = "CAT-001"  # stocktake-allow: this migration seeds the catalog
type Pair[T] = tuple[T, T]
'''
VUE = """
<template>
  <!-- {{ row.record_count - row.actual_count }} CAT-PHA -->
  <p title="é record_count: 309">{{ a<b && c > d ? row.record_count : 0 }} / {{ row.actual_count }} & more</p>
  <td>{{ row.record_count - row.actual_count }}</td> <!-- BAD -->
  <td>
    {{ x }}
    {{ a < b ? 'CAT-PHA' : '' }} <!-- BAD -->
  </td>
  <td>CAT-PHA</td> <!-- BAD -->
  <Row code="CAT-PHA" /> <!-- BAD -->
  <Row :record-count="309" /> <!-- BAD -->
  <Row record-count="309" /> <!-- BAD -->
  <Row :record-count="row.record_count" :span="3" #cell="{ record_count }" />
  <template v-if="row.record_count - row.actual_count > 0">lost</template> <!-- BAD -->
  <li v-for="(code, n) in ['CAT-001']" /> <!-- BAD -->
  <a @click="go(); row.record_count = 309" /> <!-- BAD -->
  <!-- stocktake-allow: the legend shows a sample -->
  <td>CAT-001</td>
  <!-- stocktake-allow: this page is about one registry -->
  <Card
    code="CAT-001">
    {{ a &lt; b ? 'CAT-PHA' : '' }} <!-- BAD -->
  </Card>
</template>
<script setup lang="ts" generic="T extends Array<Row>">
const record_count = ref<number>(309) // BAD
const lost = computed(() => record_count.value - actual_count.value) // BAD
const nested = {a:{b:1<2}}
</script>
<style>.a::after { content: 'CAT-001' }</style>
"""


@pytest.mark.parametrize(
    ("suffix", "source"),
    [
        (".js", JAVASCRIPT),
        (".ts", JAVASCRIPT),
        (".ts", TYPESCRIPT),
        (".jsx", JSX),
        (".tsx", JSX),
        (".py", PYTHON),
        (".vue", VUE),
    ],
    ids=lambda value: value if len(value) < 9 else "",
)
def test_exactly_the_marked_lines_are_found(suffix, source):
    review, lines = review_source(source, suffix, VOCABULARY), source.split("\n")
    assert [lines[number - 1] for number in review.standing()] == [line for line in lines if "BAD" in line]
    assert not review.unparsed


@pytest.mark.parametrize("comment", ["// stocktake-allow", "/* stocktake-allow: */"])
def test_a_waiver_needs_a_reason(comment):
    assert "gives no reason" in review_source(f"f('CAT-001') {comment}", ".js", VOCABULARY).standing()[1]


@pytest.mark.parametrize(
    ("suffix", "source", "unparsed"),
    [
        (".js", "const a = { record_count 309 ))) ", True),
        (".js", "f(row.record_count);\nfunction g() { ))) }", False),
        (".vue", '<template lang="pug">\ntd {{ row.record_count }}\n</template>', True),
        (".vue", "<template><template><p></template><script>a = { record_count: 309 }</script>", True),
        (".vue", '<style src="a.css" /><script>a = { record_count: 309 }</script>', True),
        (".vue", '<script src="a.js" /><template><p>{{ a.record_count - a.actual_count }}</p></template>', True),
        (".vue", "<script>\nconst a = { record_count: 309 }\n", True),
    ],
)
def test_only_syntax_that_could_hide_a_fault_is_reported(suffix, source, unparsed):
    review = review_source(source, suffix, VOCABULARY)
    assert bool(review.unparsed or review.faults) == unparsed


@pytest.mark.parametrize(
    ("codes", "alike", "unlike"),
    [
        (["CAT-001"], ["CAT-001", "CAT-PHA", "CAT-9", "CAT-ALL-2"], ["DOG-001", "CAT-a", "CAT_001", "CAT-001 "]),
        (["col-001"], ["col-002"], ["col-6", "col-span"]),
        (["REG_01", "T100"], ["REG_07", "T200"], ["REG_EXP", "T1", "TEXT"]),
        (["REG_TOOLS", "REG_PAGES", "USER_ROLES"], ["REG_FAKE"], ["USER_ID", "REG_", "REGION"]),
        (["A-01"], ["A-02"], ["A-Z"]),
        (["ISO-001", "UTF-001"], ["ISO-002"], ["ISO-8859-1", "UTF-8"]),
        (["posts", "blog_posts", "USER_ROLES", "F", "v2", "a.b|c"], [], ["posts", "USER_ID", "F", "v2", ""]),
    ],
)
def test_shapes_are_learned_from_the_real_codes(codes, alike, unlike):
    source = "\n".join(f"f('{literal}')" for literal in alike + unlike)
    assert list(review_source(source, ".js", Vocabulary(codes)).standing()) == list(range(1, len(alike) + 1))


_SCRAPS = ["record_count", "actual_count", "CAT-001", "309", "<template>", "</template>", "<script>", "</script>"]
_SCRAPS += [
    "{{",
    "}}",
    "<p :a=",
    "stocktake-allow: x",
    "<!--",
    "-->",
    "//",
    "get",
    "'select ",
    *"-=:,.()[]{}<>'\"`#é \n",
]


@given(st.lists(st.sampled_from(_SCRAPS), max_size=30).map("".join), st.sampled_from([".js", ".tsx", ".py", ".vue"]))
def test_any_text_is_reviewed_and_faults_lie_within_it(source, suffix):
    assert set(review_source(source, suffix, VOCABULARY).faults) <= set(range(1, source.count("\n") + 2))
