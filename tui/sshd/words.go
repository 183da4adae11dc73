package sshd

import (
	"errors"
	"strings"
)

// splitWords splits a command line by the quoting rules of a POSIX shell. Nothing is expanded, and nothing is an
// operator. Nor does # begin a comment: ssh sends --ticket '#12' --dry-run without its quotes.
//
// The shlex packages will not do: they drop empty words, or comments, or a backslash within double quotes.
func splitWords(line string) ([]string, error) {
	var (
		words []string
		word  strings.Builder
		begun bool // quotes begin a word even if they hold nothing
		quote byte // the one that is open
	)
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && quote != '\'':
			i++
			if i == len(line) {
				return nil, errors.New("the command ends in a backslash")
			}
			if line[i] == '\n' { // the line is continued
				continue
			}
			if quote == '"' && !strings.ContainsRune("$`\"\\", rune(line[i])) {
				word.WriteByte('\\')
			}
			word.WriteByte(line[i])
			begun = true
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote, begun = c, true
		case quote == 0 && (c == ' ' || c == '\t' || c == '\n'):
			if begun {
				words = append(words, word.String())
			}
			word.Reset()
			begun = false
		default:
			word.WriteByte(c)
			begun = true
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	if begun {
		words = append(words, word.String())
	}
	return words, nil
}
