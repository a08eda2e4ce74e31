from stocktake.references.mentions.names import NameFinder


def test_names_that_start_alike_are_told_apart():
    finder = NameFinder(["holiday photo 1.jpg", "holiday photo 2.jpg", "holiday photo 12.jpg", "a.jpg"])
    text = "a.jpg, holiday photo 3.jpg, holiday photo 12.jpg and Holiday Photo 2.jpg"
    assert [hit.name for hit in finder.hits(text)] == ["a.jpg", "holiday photo 12.jpg", "holiday photo 2.jpg"]
