"""The site's application. Each change goes to the real database and folder, and to the model."""

import itertools

from tests.faults.model import (
    DANGLING,
    DRIFT,
    KEYS,
    MISCOUNTED,
    PHANTOM,
    SHELF,
    STRAY,
    UNBORN,
    Item,
    code_of,
    content_of,
)

_FOLDERS = 4
_FEWEST_DOCS = 20


class Application:
    def __init__(self, database, volume, model):
        self._sql, self._volume, self._model = database.rows, volume, model
        self._numbers = itertools.count(1)

    def upload(self):
        """An orderly write: the model never sees it half done, so a scan that reports it is wrong."""
        self.add_row(self._add_file(self._new_path()))
        self._add_item(born=True, shelf=SHELF)

    def delete(self, dice):
        model = self._model
        sound = sorted(doc for doc, path in model.docs.items() if path in model.files and self._is_at_rest(path))
        if len(sound) <= _FEWEST_DOCS:
            self.upload()
        doc = dice.choice(sound)
        path = model.docs[doc]
        self._remove_row(doc)
        self._remove_file(path)

    def churn(self, dice):
        for key in KEYS:
            wrong = sorted(self._model.faults()[key])
            roll = dice.random()
            if roll < 0.3:
                self.damage(key, dice.randint(1, 3))
            elif roll < 0.6:
                self.heal(key, wrong if roll < 0.5 else wrong[:1], dice)

    def damage(self, key, count):
        """Always to new units, so that a repair that has been made stays right."""
        damages = {
            PHANTOM: lambda: self.add_row(self._new_path()),
            STRAY: lambda: self._add_file(self._new_path()),
            UNBORN: lambda: self._add_item(born=False, shelf=SHELF),
            DANGLING: lambda: self._add_item(born=True, shelf=404),
            MISCOUNTED: self._add_miscounted_owner,
            DRIFT: self._add_uncounted_tag,
        }
        for _ in range(count):
            damages[key]()
            self._model.changed()

    def heal(self, key, units, dice):
        model = self._model
        for unit in units:
            if key == PHANTOM and self._is_at_rest(model.docs[int(unit)]):
                self._remove_row(int(unit)) if dice.random() < 0.5 else self._add_file(model.docs[int(unit)])
            elif key == STRAY and self._is_at_rest(unit):
                self._remove_file(unit) if dice.random() < 0.7 else self.add_row(unit)
            elif key == UNBORN:
                self._sql("INSERT INTO births (entity_code, collection_name) VALUES (%s, 'items')", code_of(unit))
                model.births.add(code_of(unit))
            elif key == DANGLING:
                self._sql("UPDATE items SET shelf_id = %s WHERE id = %s", SHELF, unit)
                model.items[int(unit)].shelf = SHELF
            elif key == MISCOUNTED:
                self._sql("DELETE FROM owners WHERE id = %s", unit)
                del model.item_counts[int(unit)]
            model.changed()

    def add_row(self, path):
        [(doc,)] = self._sql("INSERT INTO docs (path) VALUES (%s) RETURNING id", path)
        self._model.docs[doc] = path

    def _is_at_rest(self, path):
        return path not in self._model.returning and path not in self._model.contested

    def _new_path(self):
        number = next(self._numbers)
        return f"{number % _FOLDERS}/{number}.bin"

    def _add_file(self, path):
        self._volume.write(path, content_of(path))
        self._model.files.add(path)
        return path

    def _remove_file(self, path):
        self._volume.remove(path)
        self._model.files.remove(path)

    def _remove_row(self, doc):
        self._sql("DELETE FROM docs WHERE id = %s", doc)
        del self._model.docs[doc]

    def _add_item(self, *, born, shelf):
        item, model = next(self._numbers), self._model
        self._sql(
            """INSERT INTO items (id, code, owner_id, shelf_id) VALUES (%s, %s, 0, %s);
               INSERT INTO births (entity_code, collection_name) SELECT %s, 'items' WHERE %s;
               UPDATE owners SET item_count = item_count + 1 WHERE id = 0""",
            *(item, code_of(item), shelf, code_of(item), born),
        )
        model.items[item] = Item(owner=0, shelf=shelf)
        model.item_counts[0] += 1
        if born:
            model.births.add(code_of(item))

    def _add_miscounted_owner(self):
        owner = next(self._numbers)
        self._sql("INSERT INTO owners (id, item_count) VALUES (%s, 1)", owner)
        self._model.item_counts[owner] = 1

    def _add_uncounted_tag(self):
        self._sql("INSERT INTO tags DEFAULT VALUES")
        self._model.tags += 1
