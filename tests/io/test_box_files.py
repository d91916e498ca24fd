import numpy as np
import pytest
from numpy.testing import assert_array_equal

from siam_tracker_core.io.box_files import read_boxes, read_regions
from siam_tracker_core.io.text_files import MAX_FILE_BYTES, read_numbers

ABSENT = [np.nan] * 4
CORNER_HEADERS = ["x0,y0,x1,y1", "xtl,ytl,xbr,ybr", "X min, Y min, X max, Y max", "left,top,right,bottom"]
CENTER_HEADERS = ["cx,cy,w,h", "x_center,y_center,width,height", "Center X,Center Y,W,H"]
BOXES = [[10, 20, 30, 40], [-1.5, 21.25, 30, 40]]


@pytest.fixture
def write_file(tmp_path):
    def write(content):
        path = tmp_path / "boîtes 1.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize(
    "text",
    [
        "10,20,30,40\n-1.5,21.25,30,40",
        "10\t20\t30\t40\r\n-1.5,21.25,30,40\r\n",
        "10,20,30,40\r-1.5,21.25,30,40\r",
        "  10   20 30 40 \n-1.5 21.25 30 40\n\n \n",
        "10, 20, 30, 40,\n-1.5, 21.25, 30, 40,\n,,,\n",
        "10;20;30;40\n-1,5;21,25;30;40\n",
        "10,0\t20,0\t30,0\t40,0\n-1,5\t21,25\t30,0\t40,0\n",
        '10,20,30,40\n"-1,5","21,25",30,40\n',
        '"10","20","30","40"\n"-1.5","21.25","30","40"\n',
        "1e1,+20,030,40.\n-1.5,2.125E+01,30,40\n",
        "\ufeff10,20,30,40\n-1.5,21.25,30,40\n",
        "My boxes,,,\n,,,\n10,20,30,40\n-1.5,21.25,30,40\n",
        "# x y w h\n10 20 30 40\n-1.5 21.25 30 40\n",
        "X (px);Y (px);Width;Height;\n10;20;30;40\n-1,5;21,25;30;40\n",
        "w,h,label,x,y\n30,40,red car,10,20\n30,40,red car,-1.5,21.25\n",
        "x_min,y_min,x_max,y_max\n10,20,40,60\n-1.5,21.25,28.5,61.25\n",
        *(f"{header}\n10,20,40,60\n-1.5,21.25,28.5,61.25\n" for header in CORNER_HEADERS),
        *(f"{header}\n25,40,30,40\n13.5,41.25,30,40\n" for header in CENTER_HEADERS),
        "bb_left,bb_top,bb_width,bb_height\n10,20,30,40\n-1.5,21.25,30,40\n",
        "width,height,xmin,ymin,xmax,ymax\n640,480,10,20,40,60\n640,480,-1.5,21.25,28.5,61.25\n",
        "Boxes of take 2 in the yard\n10,20,30,40\n-1.5,21.25,30,40\n",
        "10; 20; 30; 40\n-1,5 ; 21,25 ; 30 ; 40\n",
        "25,20,40,40,25,60,10,40\n-1.5,21.25,30,40\n",
        "x1,y1,x2,y2,x3,y3,x4,y4\n25,20,40,40,25,60,10,40\n-1.5,21.25,30,40\n",
    ],
)
def test_spellings_give_the_same_boxes(write_file, text):
    assert_array_equal(read_boxes(write_file(text)), BOXES)


@pytest.mark.parametrize("line", ["NaN,NaN,NaN,NaN", "nan,5,6,7", "0,0,0,0", "5,5,0,9", "-1,-1,-1,-1", "0", "nan"])
def test_absent_target(write_file, line):
    assert_array_equal(read_boxes(write_file(f"1,2,3,4\n{line}\n5,6,7,8")), [[1, 2, 3, 4], ABSENT, [5, 6, 7, 8]])


def test_table_of_the_track_command(write_file):
    text = "frame,id,x,y,w,h,score,found\n0,0,1,2,3,4,1,1\n1,0,1,2,3,4,0.1,False\n2,0,5,6,7,8,0.9,True\n3,0,,,,,0,0"
    assert_array_equal(read_boxes(write_file(text)), [[1, 2, 3, 4], ABSENT, [5, 6, 7, 8], ABSENT])


def test_vot_codes_and_polygons(write_file):
    regions = read_regions(write_file("1.0\n25,20,40,40,25,60,10,40\n2.0\n0\n1,2,3,4\n"))
    assert_array_equal(regions.codes, [1, np.nan, 2, 0, np.nan])
    assert_array_equal(regions.boxes, [ABSENT, BOXES[0], ABSENT, ABSENT, [1, 2, 3, 4]])
    assert_array_equal(regions.polygons[1], [[25, 20], [40, 40], [25, 60], [10, 40]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no numbers"),
        ("x,y,w,h\n", "holds no numbers"),
        ("1,2,3,4\n1,2,3\n1,2,3,4,5\n", "line 2: expected 4 numbers .* found 3"),
        ("1,2,3,4\n\n1,2,3,4\n", "line 2: expected 4 numbers .* found 0"),
        ("1,2,3,4\n7\n", "line 2: expected 4 numbers .* found 1"),
        ("title\n1,2,3,4\n1,two,3,4\n", "line 3: 'two' is not a number"),
        ("one,2,3,4\n1,2,3,4\n", "line 1: 'one' is not a number"),
        ("1,2,3,4\n1,2,1e999,4\n", "line 2: '1e999' is not a number"),
        ("m10,20,5,5,0,25\n", "line 1: 'm10' is a mask"),
        ("x,y,w,h\n1,2,3,4\n \n1,2,3,4\n", "line 3: expected the header's 4 columns"),
        ('"1,200",2.5,3,4\n', "line 1: '1,200' is ambiguous"),
        ("x;y;w;h\n1,5;2;3;4\n1.200;2;3;4\n", "line 3: '1.200' is ambiguous"),
        ("a,b,c,d\n1,2,3,4\n", "cannot tell what the header 'a,b,c,d' means"),
        ("links oben rechts unten\n1 2 3 4\n", "cannot tell what the header"),
        ("x,y,w,h,x\n1,2,3,4,5\n", "two columns are named x"),
        ("1,2,3,4\n1,,2,3,4\n", "line 2: a cell is empty"),
        ("x,y,w,h\n1,,3,4\n", "line 2: a part of the box is missing"),
        ("frame,id,x,y,w,h\n0,0,1,2,3,4\n0,1,1,2,3,4\n", "frame column must count up by one"),
        ("1,2,3,4\n".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_errors_name_file_and_cause(write_file, content, cause):
    with pytest.raises(ValueError, match=f"boîtes 1.txt.*{cause}"):
        read_boxes(write_file(content))


def test_oversized_file_is_rejected(write_file):
    path = write_file("1,2,3,4\n")
    with path.open("ab") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(ValueError, match="larger than 128 MiB"):
        read_boxes(path)


@pytest.mark.parametrize("text", ["0,1,0.5", "\n0\r\n1\r\n0.5\r\n", "0, 1, 0.5\n"])
def test_numbers_on_one_line_or_many(write_file, text):
    assert_array_equal(read_numbers(write_file(text)), [0, 1, 0.5])


def test_any_boxes_survive_any_spelling_exactly(write_file):
    random = np.random.default_rng(0)
    for _ in range(200):
        boxes = random.uniform([-99, -99, 1, 1], 4000, (random.integers(1, 9), 4)).round(random.choice([0, 2, 17]))
        boxes[random.random(len(boxes)) < 0.1] = np.nan
        separator, newline = str(random.choice([",", ", ", "\t", " ", ";"])), str(random.choice(["\n", "\r\n"]))
        point = random.choice([".", ","]) if "," not in separator else "."
        lines = [separator.join(repr(value).replace(".", point) for value in box) for box in boxes.tolist()]
        header = [separator.join("xywh")] * random.integers(2)
        text = random.choice(["", "\ufeff"]) + newline.join(header + lines) + newline * int(random.integers(3))
        assert_array_equal(read_boxes(write_file(text)), boxes, err_msg=text)


def test_any_text_gives_sound_boxes_or_an_error_with_the_name(write_file):
    random = np.random.default_rng(1)
    pieces = ["1,2,3,4\n", "x,y,w,h\n", "x y w h", "nan", "7", *',;\t \n"-.e#']
    accepted, messages = [], []
    for _ in range(500):
        try:
            accepted.append(read_boxes(write_file("".join(random.choice(pieces, random.integers(7))))))
        except ValueError as error:
            messages.append(str(error))
    boxes = np.concatenate(accepted)
    assert ((boxes[:, 2:] > 0).all(axis=1) | np.isnan(boxes).all(axis=1)).all()
    assert all("boîtes 1.txt" in message for message in messages)


def test_blank_rows_are_skipped_where_frames_are_numbered(tmp_path):
    path = tmp_path / "boxes.csv"
    path.write_text("frame,x,y,w,h\n0,1,2,3,4\n\n  \n,,,,\n1,5,6,7,8\n")
    assert read_boxes(path).tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]


def test_a_bad_number_after_a_blank_row_is_named_by_its_own_line(tmp_path):
    (path := tmp_path / "boxes.csv").write_text("frame,x,y,w,h\n1,1,2,3,4\n,,,,\n2,1,two,3,4\n")
    with pytest.raises(ValueError, match="line 4: 'two' is not a number"):
        read_boxes(path)
