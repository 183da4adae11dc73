package journal

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"kwiz/engine/event"
)

// record is the line of a file that is being read.
//
// encoding/json takes seconds over a million lines, so a log line that is encoded
// exactly as Append encodes it is parsed here. encoding/json gets every other line.
type record struct {
	event.Event
	line  []byte
	plain bool // it is a log line whose every text is printable ASCII

	sources map[string]source // by their spelling
	texts   strings.Builder   // holds the texts of many lines in one allocation
}

var sourceSpelling = regexp.MustCompile(`^,"type":"log"(?:,"host":"([\w.-]{1,253})")?(?:,"step":"([\w./-]{1,400})")?$`)

func (r *record) decode(line []byte) error {
	r.Event, r.line = event.Event{}, line
	r.plain = r.cutLog(line)
	if r.plain {
		return nil
	}
	r.Event = event.Event{}
	return json.Unmarshal(line, &r.Event)
}

// cutLog reads {"seq":SEQ,"time":"TIME"SOURCE,"text":"TEXT"}.
func (r *record) cutLog(line []byte) bool {
	line, opened := bytes.CutPrefix(line, []byte(`{"seq":`))
	line, closed := bytes.CutSuffix(line, []byte(`"}`))
	seq, line, _ := bytes.Cut(line, []byte(","))
	line, dated := bytes.CutPrefix(line, []byte(`"time":"`))
	at, line, _ := bytes.Cut(line, []byte(`"`))
	from, text, worded := bytes.Cut(line, []byte(`,"text":"`))
	return opened && closed && dated && worded &&
		r.readSource(from) && r.readSeq(seq) && r.Time.UnmarshalText(at) == nil && r.readText(text)
}

func (r *record) readSeq(digits []byte) bool {
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return false
		}
		r.Seq = 10*r.Seq + int64(digit-'0')
	}
	return len(digits) > 0 && len(digits) < 18 && digits[0] != '0'
}

func (r *record) readSource(spelling []byte) bool {
	from, known := r.sources[string(spelling)]
	if !known {
		names := sourceSpelling.FindSubmatch(spelling)
		if names == nil {
			return false
		}
		if r.sources == nil || len(r.sources) > maxSteps {
			r.sources = map[string]source{}
		}
		from = source{string(names[1]), string(names[2])}
		r.sources[string(spelling)] = from
	}
	r.Type, r.Host, r.Step = event.Log, from.host, from.step
	return true
}

// verbatim marks the bytes that stand for themselves in JSON, and on a terminal.
var verbatim = func() (is [256]bool) {
	for c := ' '; c <= '~'; c++ {
		is[c] = c != '"' && c != '\\'
	}
	return is
}()

var escapes = []struct {
	spelling []byte
	meaning  byte
}{{[]byte(`\"`), '"'}, {[]byte(`\\`), '\\'}, {[]byte(`\u003c`), '<'}, {[]byte(`\u003e`), '>'}, {[]byte(`\u0026`), '&'}}

func (r *record) readText(quoted []byte) bool {
	if r.texts.Cap()-r.texts.Len() < len(quoted) {
		r.texts.Reset()
		r.texts.Grow(max(len(quoted), 64<<10))
	}
	start := r.texts.Len()
next:
	for {
		n := 0
		for n < len(quoted) && verbatim[quoted[n]] {
			n++
		}
		r.texts.Write(quoted[:n])
		if quoted = quoted[n:]; len(quoted) == 0 {
			r.Text = r.texts.String()[start:]
			return true
		}
		for _, escape := range escapes {
			if rest, found := bytes.CutPrefix(quoted, escape.spelling); found {
				r.texts.WriteByte(escape.meaning)
				quoted = rest
				continue next
			}
		}
		return false
	}
}
