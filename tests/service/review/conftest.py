import pytest
from web_phantoms import open_ward

ward = pytest.fixture(open_ward, name="ward")
