package ansible

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

var (
	bracketedWithPort = regexp.MustCompile(`^\[(.+)\]:(\d+)$`)
	withPort          = regexp.MustCompile(`^((?:[^:\[\]]|\[[^\]]*\])*):(\d+)$`)
	anyRange          = regexp.MustCompile(`\[([[:alpha:]]:[[:alpha:]]|\d+:\d+)(:\d+)?\]`)
	hostName          = regexp.MustCompile(`^(\w[-\w]*)?[[:alnum:]](\.(\w[-\w]*)?[[:alnum:]])*$`)
)

// pattern names one host or, with ranges as in rack[a:c]-[01:20], many.
type pattern struct {
	parts []part
	port  int64
}

// part is literal text, which has one value, or a range.
type part struct {
	values []string
	step   int
}

func parsePattern(text string) (p pattern, err error) {
	if text == "" || len(text) > maxName {
		return p, fmt.Errorf("a host's name must have 1 to %d bytes", maxName)
	}
	for _, form := range []*regexp.Regexp{bracketedWithPort, withPort} {
		if m := form.FindStringSubmatch(text); m != nil && isAddress(m[1]) {
			if p.port, err = strconv.ParseInt(m[2], 10, 64); err != nil {
				return p, errors.New("the port is out of range")
			}
			text = m[1]
			break
		}
	}
	for count := 1; ; {
		head, rest, ranged := strings.Cut(text, "[")
		if p.parts = append(p.parts, part{values: []string{head}}); !ranged {
			return p, nil
		}
		bounds, tail, closed := strings.Cut(rest, "]")
		if !closed {
			return p, errors.New("a range has no closing bracket")
		}
		r, err := parseRange(bounds, maxHosts/count)
		if err != nil {
			return p, err
		}
		p.parts, text, count = append(p.parts, r), tail, count*len(r.values)
	}
}

// isAddress decides, as in Ansible, whether what follows the last colon is a port.
func isAddress(text string) bool {
	text = anyRange.ReplaceAllString(text, "0")
	_, err := netip.ParseAddr(text)
	return err == nil || hostName.MatchString(text)
}

func parseRange(text string, most int) (part, error) {
	bounds := strings.Split(text, ":")
	if len(bounds) == 2 {
		bounds = append(bounds, "1")
	}
	if len(bounds) != 3 {
		return part{}, errors.New("write a range as [FIRST:LAST] or [FIRST:LAST:STEP]")
	}
	from, to := cmp.Or(bounds[0], "0"), bounds[1]
	step, err := strconv.ParseUint(bounds[2], 10, 31)
	if err != nil || step == 0 {
		return part{}, errors.New("a range's step must be a positive number")
	}

	first, last := strings.Index(letters, from), strings.Index(letters, to)
	spell := func(i int) string { return letters[i : i+1] }
	if first < 0 || last < 0 || to == "" {
		a, errFirst := strconv.ParseUint(from, 10, 62)
		b, errLast := strconv.ParseUint(to, 10, 62)
		if errFirst != nil || errLast != nil {
			return part{}, errors.New("a range's ends must be two letters, or two numbers of up to 18 digits")
		}
		width := 0
		if len(from) > 1 && from[0] == '0' {
			if width = len(from); len(to) != width {
				return part{}, errors.New("with a leading zero, a range's ends must be equally long")
			}
		}
		first, last, spell = int(a), int(b), func(i int) string { return fmt.Sprintf("%0*d", width, i) }
	}
	switch {
	case first > last:
		return part{}, errors.New("the range runs backwards")
	case (last-first)/int(step) >= most:
		return part{}, fmt.Errorf("the pattern expands to more than %d hosts", maxHosts)
	}
	r := part{step: int(step)}
	for i := first; i <= last; i += r.step {
		r.values = append(r.values, spell(i))
	}
	return r, nil
}

func (p pattern) names() []string {
	count := 1
	for _, part := range p.parts {
		count *= len(part.values)
	}
	names := make([]string, count)
	for i := range names {
		names[i] = strings.Join(p.nth(i), "")
	}
	return names
}

// nth gives each part's value in one of the names. The last part changes fastest.
func (p pattern) nth(n int) []string {
	values := make([]string, len(p.parts))
	for i, part := range slices.Backward(p.parts) {
		values[i], n = part.values[n%len(part.values)], n/len(part.values)
	}
	return values
}

// without gives patterns for all of the other names, in their order.
func (p pattern) without(name string) (patterns []string) {
	own := p.nth(max(0, slices.Index(p.names(), name)))
	var before, after []string
	for i, r := range p.parts {
		spell := func(values []string) []string {
			if len(values) == 0 {
				return nil
			}
			prefix := part{values: []string{strings.Join(own[:i], "")}}
			parts := slices.Concat([]part{prefix, {values, r.step}}, p.parts[i+1:])
			return []string{pattern{parts, p.port}.String()}
		}
		at := slices.Index(r.values, own[i])
		before, after = append(before, spell(r.values[:at])...), append(spell(r.values[at+1:]), after...)
	}
	return append(before, after...)
}

func (p pattern) String() (text string) {
	for _, part := range p.parts {
		switch first, last := part.values[0], part.values[len(part.values)-1]; {
		case len(part.values) == 1:
			text += first
		case part.step == 1:
			text += fmt.Sprintf("[%s:%s]", first, last)
		default:
			text += fmt.Sprintf("[%s:%s:%d]", first, last, part.step)
		}
	}
	if p.port != 0 {
		text += fmt.Sprintf(":%d", p.port)
	}
	return text
}
