"""Sample sidecars from darktable, Adobe and ExifTool, and independent XMP readers."""

import atexit
import json
import shutil
import subprocess
from functools import cache
from itertools import takewhile

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from tests.support.image_encoders import encode_psd

requires_xmp_tools = pytest.mark.skipif(
    not (shutil.which("exiftool") and shutil.which("exiv2")), reason="needs exiftool and exiv2"
)

DARKTABLE = """<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="XMP Core 4.4.0-Exiv2">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about=""
    xmlns:xmp="http://ns.adobe.com/xap/1.0/"
    xmlns:darktable="http://darktable.sf.net/"
    xmlns:dc="http://purl.org/dc/elements/1.1/"
    xmlns:lr="http://ns.adobe.com/lightroom/1.0/"
   xmp:Rating="3"
   darktable:history_end="1">
   <darktable:history>
    <rdf:Seq>
     <rdf:li darktable:operation="exposure" darktable:params="00000000000080b9"/>
    </rdf:Seq>
   </darktable:history>
   <dc:subject>
    <rdf:Bag>
     <rdf:li>blue</rdf:li>
     <rdf:li>places</rdf:li>
     <rdf:li>Zürich</rdf:li>
    </rdf:Bag>
   </dc:subject>
   <lr:hierarchicalSubject>
    <rdf:Bag>
     <rdf:li>blue</rdf:li>
     <rdf:li>places|Zürich</rdf:li>
    </rdf:Bag>
   </lr:hierarchicalSubject>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
""".encode()

ADOBE = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="Adobe XMP Core 7.0">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about=""
    xmlns:xmp="http://ns.adobe.com/xap/1.0/"
    xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/"
    xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/"
   xmp:Rating="5"
   photoshop:Instructions="one&#xA;two &amp; three"
   crs:Exposure2012="+0.35">
   <crs:ToneCurvePV2012>
    <rdf:Seq>
     <rdf:li>0, 0</rdf:li>
     <rdf:li>255, 255</rdf:li>
    </rdf:Seq>
   </crs:ToneCurvePV2012>
   <crs:Look>
    <rdf:Description crs:Name="Adobe Color"/>
   </crs:Look>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"""

EXIFTOOL = """<?xpacket begin='\ufeff' id='W5M0MpCehiHzreSzNTczkc9d'?>
<x:xmpmeta xmlns:x='adobe:ns:meta/'>
<rdf:RDF xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#'>
 <!-- checked in 2019 -->
 <rdf:Description rdf:about='' xmlns:xmp='http://ns.adobe.com/xap/1.0/'>
  <xmp:Label>Red</xmp:Label>
 </rdf:Description>
 <rdf:Description rdf:about='' xmlns:dc='http://purl.org/dc/elements/1.1/'>
  <dc:subject><rdf:Bag><rdf:li>Blue</rdf:li><rdf:li>dog</rdf:li></rdf:Bag></dc:subject>
 </rdf:Description>
</rdf:RDF>
</x:xmpmeta>
<?xpacket end='w'?>""".encode()

SAMPLE_SIDECARS = {"darktable": DARKTABLE, "adobe": ADOBE, "exiftool": EXIFTOOL}


def write_image(path):
    """Write a blue image to `path` in the format of its extension, and return `path`."""
    image = Image.new("RGB", (64, 64), "#1e46c8")
    if path.suffix == ".heic":
        pillow_heif.from_pillow(image).save(path)
    elif path.suffix == ".jxl":
        path.write_bytes(imagecodecs.jpegxl_encode(np.asarray(image), usecontainer=True))
    elif path.suffix == ".psd":
        path.write_bytes(encode_psd(np.asarray(image)))
    else:
        image.save(path)
    return path


@cache
def start_exiftool():
    """Start one ExifTool process for all commands, since its start-up dominates each command."""
    command = ["exiftool", "-stay_open", "True", "-@", "-"]
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    )
    atexit.register(process.communicate, "-stay_open\nFalse\n")
    return process


def run_exiftool(*arguments):
    """Run an ExifTool command with `arguments`, assert success, and return its stdout."""
    process = start_exiftool()
    options = "-q", "-m", "-echo3", "status ${status}", "-execute1"
    lines = ("#[CSTR]" + str(text).replace("\\", r"\\").replace("\n", r"\n") for text in arguments)
    print(*lines, *options, sep="\n", file=process.stdin, flush=True)
    *output_lines, status_line = takewhile("{ready1}\n".__ne__, process.stdout)
    assert status_line == "status 0\n"
    return "".join(output_lines)


def read_with_exiftool(path):
    """Return the XMP tags that ExifTool reads from `path`, with list values as lists."""
    (tags,) = json.loads(run_exiftool("-j", "-struct", "-XMP:all", path))
    return tags


def read_with_exiv2(path):
    command = ["exiv2", "-PXkv", str(path)]
    process = subprocess.run(command, capture_output=True, check=True, encoding="utf-8")
    assert not process.stderr
    lines = (line.partition(" ") for line in process.stdout.splitlines())
    return {key: value.strip() for key, _, value in lines}
