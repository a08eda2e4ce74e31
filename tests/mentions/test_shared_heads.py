from stocktake.references.mentions.names import NameFinder


def test_names_that_start_alike_are_told_apart():
    finder = NameFinder(["holiday photo 1.jpg", "holiday photo 2.jpg", "holiday photo 12.jpg", "a.jpg"])
    text = "a.jpg, holiday photo 3.jpg, holiday photo 12.jpg and Holiday Photo 2.jpg"
    assert [hit.name for hit in finder.hits(text)] == ["a.jpg", "holiday photo 12.jpg", "holiday photo 2.jpg"]


def test_names_that_begin_in_ascii_and_names_that_do_not_are_found_together():
    finder = NameFinder(["holiday in Huế.jpg", "Huế.png", "hu?.png", "文件.pdf"])
    text = "Ảnh: /HOLIDAY IN HUẾ.JPG, /huế.png, /hué.png, /文件.pdf"
    assert {hit.name for hit in finder.hits(text)} == {"holiday in Huế.jpg", "Huế.png", "文件.pdf"}
