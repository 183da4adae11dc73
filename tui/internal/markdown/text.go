package markdown

import (
	"regexp"
	"strings"
)

// markup is whatever can mean something within a line, in CommonMark and in GitHub's
// and GitLab's additions to it. No text here begins a line, where more would.
var markup = regexp.MustCompile("[\\\\`*_~\\[\\]{}<>|&#$]")

// text escapes the markup in a line.
func text(line string) string { return markup.ReplaceAllString(line, `\$0`) }

// labelled is an item of a list, or nothing if it has no value.
func labelled(label, value string) []string {
	if value == "" {
		return nil
	}
	return []string{"- **" + label + ":** " + text(value)}
}

// table has no rows if there are only the headings.
func table(headings []string, cells [][]string) (rows []string) {
	if len(cells) == 0 {
		return nil
	}
	for _, line := range append([][]string{headings}, cells...) {
		row := "|"
		for _, cell := range line {
			row += " " + text(cell) + " |"
		}
		rows = append(rows, row)
		if len(rows) == 1 {
			rows = append(rows, "|"+strings.Repeat("---|", len(headings)))
		}
	}
	return rows
}

var backticks = regexp.MustCompile("`{3,}")

func code(lines ...string) []string { return codeIn("", lines) }

// codeIn sets lines in a fence that none of them can close.
func codeIn(language string, lines []string) []string {
	block := strings.Join(lines, "\n")
	if block == "" {
		return nil
	}
	fence := "```"
	for _, run := range backticks.FindAllString(block, -1) {
		fence = max(fence, run+"`")
	}
	return []string{fence + language, block, fence}
}

// section is nothing if it has no body.
func section(title string, body []string) []string {
	if len(body) == 0 {
		return nil
	}
	return append([]string{"## " + title, ""}, body...)
}
