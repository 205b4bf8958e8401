from tests.pools.conftest import pool_doubles, pooled  # noqa: F401
