package datafile

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"

	"github.com/pkg/errors"
)

const npyMagic = "\x93NUMPY"

// An npyHeader is the Python dictionary at the start of a .npy file.
type npyHeader struct {
	descr     string
	isFortran bool
	shape     []int
}

// readHeader returns a .npy file's header and the bytes after it.
func readHeader(data []byte) (header npyHeader, body []byte, err error) {
	rest, isNumPy := bytes.CutPrefix(data, []byte(npyMagic))
	if !isNumPy || len(rest) < 6 {
		return header, nil, errors.New("not a NumPy file")
	}
	var length uint64
	switch major, minor := rest[0], rest[1]; {
	case major == 1 && minor == 0:
		length, rest = uint64(binary.LittleEndian.Uint16(rest[2:])), rest[4:]
	case (major == 2 || major == 3) && minor == 0:
		// Version 3 differs only in that the names of a record's fields may be UTF-8.
		length, rest = uint64(binary.LittleEndian.Uint32(rest[2:])), rest[6:]
	default:
		return header, nil, errors.Errorf("the NumPy file is of version %d.%d, and only 1.0, 2.0 and 3.0 are known", major, minor)
	}
	if length > uint64(len(rest)) {
		return header, nil, errors.New("the NumPy header is longer than the file")
	}
	header, err = parseHeader(string(rest[:length]))
	return header, rest[length:], err
}

var (
	// headerEntry matches a key, its value and any comma, in whichever quotes and spacing.
	headerEntry = regexp.MustCompile(`^\s*['"](\w+)['"]\s*:\s*('[^']*'|"[^"]*"|True|False|\([^()]*\))\s*(?:,|$)`)
	recordType  = regexp.MustCompile(`['"]descr['"]\s*:\s*\[`)

	errHeader = errors.New("the NumPy header is malformed: it must be a dictionary of descr, fortran_order and shape")
)

func parseHeader(text string) (header npyHeader, err error) {
	if recordType.MatchString(text) {
		return header, errors.New("the array has named fields; save plain numbers, with numpy.lib.recfunctions.structured_to_unstructured")
	}
	text, opens := strings.CutPrefix(strings.TrimSpace(text), "{")
	text, closes := strings.CutSuffix(text, "}")
	values := map[string]string{}
	for range 3 {
		entry := headerEntry.FindStringSubmatch(text)
		if entry == nil {
			return header, errHeader
		}
		values[entry[1]], text = entry[2], text[len(entry[0]):]
	}
	order := values["fortran_order"]
	if !opens || !closes || strings.TrimSpace(text) != "" || values["descr"] == "" || order != "True" && order != "False" {
		return header, errHeader
	}
	header.descr, header.isFortran = strings.Trim(values["descr"], `'"`), order == "True"
	header.shape, err = parseTuple(values["shape"])
	return header, err
}

func parseTuple(text string) ([]int, error) {
	if !strings.HasPrefix(text, "(") {
		return nil, errHeader
	}
	inside := strings.TrimSpace(strings.Trim(text, "()"))
	if inside == "" {
		return nil, nil
	}
	var sizes []int
	for field := range strings.SplitSeq(strings.TrimSuffix(inside, ","), ",") {
		// Python 2 wrote long integers as 3L.
		size, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(field), "L"))
		if err != nil || size < 0 {
			return nil, errors.Errorf("the NumPy header has the impossible shape %.60s", text)
		}
		sizes = append(sizes, size)
	}
	return sizes, nil
}
