package sshconfig

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"kwiz/engine/textfile"
)

// Limits on what is read.
const (
	maxDepth    = 16 // of Include, as in ssh
	maxFiles    = 1000
	maxFileSize = 4 << 20
)

func (r *reader) readAll(ctx context.Context) error {
	own := filepath.Join(r.Home, ".ssh")
	if r.File != "" {
		return r.read(ctx, r.File, scope{base: own})
	}
	if r.Home != "" {
		if err := unlessMissing(r.read(ctx, filepath.Join(own, "config"), scope{base: own})); err != nil {
			return err
		}
	}
	return unlessMissing(r.read(ctx, filepath.Join(r.System, "ssh_config"), scope{base: r.System}))
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// scope is where a file was included from.
type scope struct {
	base  string // of relative Includes
	depth int
	idle  bool // in a block that does not apply; as in ssh, a Match final counts even there
}

func (r *reader) read(ctx context.Context, file string, in scope) error {
	text, err := readText(file)
	if err != nil {
		return err
	}
	applies, host := !in.idle, r.query.Alias
	if r.final {
		host = r.hostName()
	}
	for i, raw := range lineEnd.Split(text, -1) {
		l, err := parseLine(raw)
		switch {
		case err != nil || l.keyword == "":
		case l.keyword == "host":
			applies = !in.idle && matches(host, l.words)
		case l.keyword == "match":
			applies, err = r.match(ctx, l.words, !in.idle)
		case l.keyword == "include":
			err = r.include(ctx, l.words, scope{in.base, in.depth + 1, !applies})
		case applies:
			err = r.set(l)
		}
		if _, placed := errors.AsType[lineError](err); placed {
			return err
		} else if err != nil {
			return lineError(fmt.Sprintf("%s:%d: %v", file, i+1, err))
		}
	}
	return nil
}

// lineError names its file and line.
type lineError string

func (e lineError) Error() string { return string(e) }

func (r *reader) include(ctx context.Context, patterns []string, in scope) error {
	if in.depth > maxDepth {
		return fmt.Errorf("more than %d levels of Include", maxDepth)
	}
	for _, pattern := range patterns {
		pattern, err := r.path(pattern)
		if err != nil {
			return err
		}
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(in.base, pattern)
		}
		files, _ := filepath.Glob(pattern) // a malformed pattern matches nothing
		for _, file := range files {
			hidden := strings.HasPrefix(filepath.Base(file), ".") && !strings.HasPrefix(filepath.Base(pattern), ".")
			if info, err := os.Stat(file); hidden || err != nil || info.IsDir() {
				continue
			}
			r.files++
			if r.files > maxFiles {
				return fmt.Errorf("more than %d files are included", maxFiles)
			}
			if err := r.read(ctx, file, in); err != nil {
				return err
			}
		}
	}
	return nil
}

func readText(path string) (string, error) {
	// The file can name commands, so ssh too refuses one that anybody can write.
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o002 != 0 {
		return "", fmt.Errorf("%s is world-writable; fix that with chmod o-w", path)
	}
	return textfile.Read(path, maxFileSize)
}

// line is a keyword, in lower case, and at least one word. It is zero for a line that says nothing.
type line struct {
	keyword string
	words   []string
}

func parseLine(text string) (line, error) {
	const blank = " \t\r\f"
	text = strings.Trim(text, blank)
	if text == "" || text[0] == '#' {
		return line{}, nil
	}
	end := strings.IndexAny(text+" ", blank+"=")
	keyword := strings.ToLower(text[:end])
	rest := strings.TrimLeft(strings.TrimPrefix(strings.TrimLeft(text[end:], blank), "="), blank)
	if keyword == "proxycommand" && rest != "" { // which is for a shell to split
		return line{keyword, []string{rest}}, nil
	}
	words, err := split(rest)
	if err == nil && len(words) == 0 {
		err = fmt.Errorf("%q has no value", text[:end])
	}
	return line{keyword, words}, err
}

// split takes quotes and escapes as ssh does: a backslash before anything else stays.
func split(text string) (words []string, err error) {
	for {
		if text = strings.TrimLeft(text, " \t"); text == "" || text[0] == '#' {
			return words, nil
		}
		var word []byte
		var quote byte
		for ; text != "" && (quote != 0 || text[0] != ' ' && text[0] != '\t'); text = text[1:] {
			switch c := text[0]; {
			case c == '\\' && len(text) > 1 && (strings.ContainsAny(text[1:2], `'"\`) || quote == 0 && text[1] == ' '):
				text = text[1:]
				word = append(word, text[0])
			case quote == 0 && (c == '"' || c == '\''):
				quote = c
			case quote != 0 && c == quote:
				quote = 0
			default:
				word = append(word, c)
			}
		}
		if quote != 0 {
			return nil, errors.New("a quote is not closed")
		}
		words = append(words, string(word))
	}
}

var lineEnd = regexp.MustCompile(`\r\n|\r|\n`)
