"""The Alembic environment, which migrates inside the transaction of `colorcat.storage.migrate`."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
