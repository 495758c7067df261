import subprocess
import sys
from pathlib import Path

from highdicom._standard_utils import get_module_attribute_map
from read_phantoms import save_film

from hilum.report.dicom.standard import Modules

WORKER = """
import sys
from highdicom._standard_utils import get_module_attribute_map as whole
from read_phantoms import PhantomReader
from hilum.workflows.read.worker import Job, _open_desk

desk = _open_desk(PhantomReader, ["dicom"])(lambda desk: desk)
done = desk.read(Job(0, sys.argv[1], "a", "a", "", sys.argv[2], "", desk.about().digest, ()))
print(sum(name.endswith(".dcm") for name in done.record.files), whole.cache_info().currsize)
"""


def test_the_modules_are_those_of_highdicoms_own_table():
    assert dict(Modules()) == get_module_attribute_map()


def test_a_worker_writes_every_object_without_loading_the_whole_table(tmp_path):
    command = [sys.executable, "-c", WORKER, save_film(tmp_path / "a.png"), tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["5", "0"]
