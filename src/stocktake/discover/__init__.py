"""`init`: looks at a database and its folders, and drafts a configuration. It only reads."""
