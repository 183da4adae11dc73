package redact

import (
	"path"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"mvdan.cc/sh/v3/syntax"
)

// LearnCommand hides the secrets that a shell command assigns or passes on, as the shell will read them.
func (r *Redactor) LearnCommand(command string) {
	r.Learn(command)
	walk(command, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Assign:
			if value, whole := literal(node.Value); whole && node.Name != nil {
				r.LearnEnvironment([]string{node.Name.Value + "=" + value})
				if len(node.Value.Parts) > 1 { // as in a'b c', which is not written as it is read
					written := command[node.Value.Pos().Offset():node.Value.End().Offset()]
					r.LearnEnvironment([]string{node.Name.Value + "=" + written})
				}
			}
		case *syntax.Word:
			// As in env NAME=VALUE and --NAME=VALUE.
			if text, whole := literal(node); whole && isAssignment(text) {
				r.LearnEnvironment([]string{text})
			} else if whole {
				r.Learn(text)
			}
		}
		return true
	})
}

// LearnPasswordCommand is LearnCommand for a command that prints a password, perhaps by echoing it.
func (r *Redactor) LearnPasswordCommand(command string) {
	r.LearnCommand(command)
	if words := wordsOf(command); len(words) > 1 && (words[0] == "echo" || words[0] == "printf") {
		r.Hide(strings.TrimSuffix(words[len(words)-1], `\n`))
	}
}

func isAssignment(word string) bool { return byteAt(word, skip(word, 0, isNameByte)) == '=' }

// Program names the first program that a shell command runs, or sh. All the rest may hold a secret.
func Program(command string) string {
	var first *syntax.Word
	walk(command, func(node syntax.Node) bool {
		if call, isCall := node.(*syntax.CallExpr); isCall && first == nil && len(call.Args) > 0 {
			first = call.Args[0]
		}
		_, isWord := node.(*syntax.Word)
		return first == nil && !isWord
	})
	name, _ := literal(first)
	if name = path.Base(name); name == "." || !all(name, isNameByte) {
		return "sh"
	}
	return name
}

// Command is Text for a command whose words are quoted for a shell, which would hide their shapes.
func (r *Redactor) Command(command string) string {
	words := wordsOf(command)
	if shellescape.QuoteCommand(words) != command {
		return r.Text(command)
	}
	for i, word := range words {
		words[i] = r.Text(word)
	}
	return shellescape.QuoteCommand(words)
}

func wordsOf(command string) (words []string) {
	walk(command, func(node syntax.Node) bool {
		word, isWord := node.(*syntax.Word)
		if isWord {
			text, _ := literal(word)
			words = append(words, text)
		}
		return !isWord
	})
	return words
}

// walk visits nothing of a command that does not parse.
func walk(command string, visit func(syntax.Node) bool) {
	if file, err := syntax.NewParser().Parse(strings.NewReader(command), ""); err == nil {
		syntax.Walk(file, visit)
	}
}

// literal is a word without its quotes and its expansions. It is whole if there were no expansions.
func literal(word *syntax.Word) (text string, whole bool) {
	if word == nil {
		return "", false
	}
	return join(word.Parts, func(byte) bool { return true })
}

func join(parts []syntax.WordPart, escapable func(byte) bool) (text string, whole bool) {
	var out strings.Builder
	whole = true
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			for i := 0; i < len(part.Value); i++ {
				if part.Value[i] == '\\' && i+1 < len(part.Value) && escapable(part.Value[i+1]) {
					i++
				}
				out.WriteByte(part.Value[i])
			}
		case *syntax.SglQuoted:
			out.WriteString(part.Value)
		case *syntax.DblQuoted:
			inner, innerWhole := join(part.Parts, func(c byte) bool { return strings.IndexByte("\"\\$`", c) >= 0 })
			out.WriteString(inner)
			whole = whole && innerWhole
		default:
			whole = false
		}
	}
	return out.String(), whole
}
