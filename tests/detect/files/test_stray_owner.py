from tests.support.site import DOCS_CONFIG, found

# Its code sorts before `docs`, so it would win a tie.
CACHE = "\nregistry.cache.files = { root = 'up', column = 'path', owns = ['photos/{id}.thumb.jpg'] }"


def test_a_stray_belongs_with_the_main_files_beside_it_and_not_with_owned_ones(site):
    files = ["photos/a.jpg", "photos/1.thumb.jpg", "photos/stray.jpg", "cache/b.jpg"]
    site.docs(["photos/a.jpg"], files, DOCS_CONFIG + CACHE)
    site.sql("CREATE TABLE cache (id int PRIMARY KEY, path text); INSERT INTO cache VALUES (1, 'cache/b.jpg')")
    assert found(site.check()) == {"stray_file:docs": ["photos/stray.jpg"]}
