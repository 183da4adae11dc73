package config

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	utf "golang.org/x/text/encoding/unicode"
)

const byteOrderMark = "\ufeff"

var (
	lineBreak = regexp.MustCompile(`\r\n|\r|\n`)
	// oddSpace comes with text copied from a web page, where YAML wants a plain space.
	oddSpace = regexp.MustCompile(`(^[ -]*|^[^#"']*[:,] *)\x{a0}`)
	// blockHeader matches a line that opens a block scalar.
	blockHeader = regexp.MustCompile(`^[^#]*[-:][ \t]+(&\S+ +)?[|>][-+\d]*([ \t]+#.*)?$`)
)

// decodeText also gives the encoding in which to write the text back.
func decodeText(path string, data []byte, limit int) (string, encoding.Encoding, error) {
	if len(data) > limit {
		return "", nil, fmt.Errorf("%s: larger than %d MiB", path, limit>>20)
	}
	found := encodingOf(data)
	text, err := found.NewDecoder().String(string(data))
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, found, nil
}

// encodingOf goes by the byte order mark. The encoding writes that mark back.
func encodingOf(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return utf.UTF16(utf.LittleEndian, utf.ExpectBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return utf.UTF16(utf.BigEndian, utf.ExpectBOM)
	default:
		return encoding.Nop // not UTF8, which would rewrite a Latin-1 comment
	}
}

// tidy gives the parser text as it likes it. It keeps the lines where they
// are, and changes only white space, comments and the byte order mark.
func tidy(text string, p *problems) string {
	lines := lineBreak.Split(strings.TrimPrefix(text, byteOrderMark), -1)
	var block blockScalar
	for i, line := range lines {
		line = strings.TrimRight(line, " \t")
		content := strings.TrimLeft(line, " \t")
		indent := line[:len(line)-len(content)]
		switch {
		case block.holds(line):
		case strings.HasPrefix(content, "#"):
			line = strings.ReplaceAll(indent, "\t", " ") + content
		case strings.Contains(indent, "\t"):
			p.add(i+1, "a tab in the indentation: YAML needs spaces")
		case strings.HasPrefix(content, "```"):
			p.add(i+1, "a Markdown fence: delete this line")
		case oddSpace.MatchString(line):
			p.add(i+1, "a no-break space (U+00A0): YAML needs plain spaces")
		}
		if strings.ContainsRune(line, 0) {
			p.add(i+1, "this is not text: save the file as UTF-8")
			break
		}
		lines[i] = line
	}
	return strings.Join(lines, "\n") + "\n"
}

// blockScalar follows a text's lines into and out of block scalars, where a script may have tabs.
type blockScalar struct {
	open   bool
	margin int  // the least indentation of its lines
	fixed  bool // by its first line
}

// holds reports whether the next line is a block scalar's content.
func (b *blockScalar) holds(line string) bool {
	indent := len(line) - len(strings.TrimLeft(line, " "))
	switch {
	case line == "":
		return b.open
	case !b.open || indent < b.margin:
		*b = blockScalar{open: blockHeader.MatchString(line), margin: indent + 1}
		return false
	case !b.fixed:
		b.margin, b.fixed = indent, true
	}
	return true
}

// printable reports whether s is free of control characters and of bytes that are not UTF-8.
func printable(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool {
		return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
	})
}
