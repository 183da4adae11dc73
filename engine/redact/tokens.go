package redact

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"strings"
)

const (
	shortestToken = 20 // of all that findTokens looks for
	keyLine       = 60 // PEM has lines of 64 characters, and OpenSSH of 70
	tokenID       = len("abcdef.")
	tokenSecret   = 16
)

var (
	bootstrapToken = regexp.MustCompile(`^[a-z0-9]{6}\.(?:[a-z0-9]{16}|\[redacted\])$`)
	// issued matches a JWT, and the tokens to which their issuers give a prefix.
	issued = regexp.MustCompile(`eyJ[\w-]{4,}\.[\w-]{2,}\.[\w.-]*|\b(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|` +
		`hv[sb]\.|AKIA|ASIA|AGE-SECRET-KEY-1)[\w-]{16,}`)
	issuers = newHintSet(strings.Fields(`eyJh eyJ0 eyJr .eyJ ghp_ gho_ ghu_ ghs_ ghr_ _pat_ glpat-
		xoxa xoxb xoxe xoxp xoxr xoxs hvs. hvb. AKIA ASIA AGE-SECRET`))
	publicKey = regexp.MustCompile(`^AAAA(?:B3Nza|C3Nza|E2Vj)|^age1[a-z0-9]{58}$`)
)

var inWord = func() (is [256]bool) {
	for c := range is {
		is[c] = isNameByte(byte(c)) || isBase64(byte(c))
	}
	return is
}()

// findTokens finds the words that are secrets whatever stands around them.
func findTokens(spans []span, line string) []span {
	for start := 0; start < len(line); start++ {
		end := skip(line, start, func(c byte) bool { return inWord[c] })
		if end-start >= shortestToken {
			spans = findBootstrapTokens(spans, line, start, end)
			spans = findIssued(spans, line, start, end)
			spans = findKeys(spans, line, start, end)
		}
		start = end
	}
	return spans
}

// findBootstrapTokens leaves a token's ID, which is public, and what is only a part of a longer DNS name.
func findBootstrapTokens(spans []span, line string, start, end int) []span {
	inToken := func(c byte) bool { return isLower(c) || isDigit(c) }
	continues := func(at, step int) bool {
		c := byteAt(line, at)
		return isAlnum(c) || (c == '.' || c == '-') && isAlnum(byteAt(line, at+step))
	}
	for dot := start + tokenID - 1; dot+tokenSecret < end; dot++ {
		if line[dot] != '.' {
			continue
		}
		first, last := dot+1-tokenID, dot+tokenSecret
		escaped := byteAt(line, first-2) == '\\' // it follows \n or \t
		if all(line[first:dot], inToken) && all(line[dot+1:last+1], inToken) &&
			(escaped || !continues(first-1, -1)) && !continues(last+1, 1) {
			spans = append(spans, span{start: dot + 1, end: last + 1, bare: true})
		}
	}
	return spans
}

func isBootstrapToken(text string) bool { return bootstrapToken.MatchString(text) }

func withoutTokenID(line string, s span) span {
	if isBootstrapToken(line[s.start:s.end]) {
		s.start += tokenID
	}
	return s
}

func findIssued(spans []span, line string, start, end int) []span {
	if word := line[start:end]; issuers.mayOccurIn(word) {
		for _, at := range issued.FindAllStringIndex(word, -1) {
			spans = append(spans, span{start: start + at[0], end: start + at[1], bare: true})
		}
	}
	return spans
}

// findKeys finds a line of a private key, whatever precedes it, and a whole key in base64.
func findKeys(spans []span, line string, start, end int) []span {
	if start == 0 && line[0] == '+' { // the mark of a diff
		start++
	}
	for ; start < end; start++ {
		stop := skip(line, start, isBase64)
		if stop-start >= shortestToken {
			padded := skip(line, stop, func(c byte) bool { return c == '=' })
			if isKey(line[start:stop], strings.TrimSpace(line) == line[start:padded]) {
				spans = append(spans, span{start: start, end: padded, bare: true})
			}
		}
		start = stop
	}
	return spans
}

func isKey(text string, alone bool) bool {
	if strings.HasPrefix(text, "LS0tLS1CRUdJTi") { // -----BEGIN
		pem, _ := base64.RawStdEncoding.DecodeString(text) // a cut one still gives its start
		return bytes.Contains(pem, []byte("PRIVATE")) || !bytes.Contains(pem, []byte("CERTIFICATE"))
	}
	if len(text) < keyLine || publicKey.MatchString(text) {
		return false
	}
	if alone { // kubeadm prints a certificate key on a line of its own
		return !filePath.MatchString(text)
	}
	// Digests and paths have few capitals, or no small letters.
	capitals, small := 0, 0
	for _, c := range []byte(text) {
		if isUpper(c) {
			capitals++
		} else if isLower(c) {
			small++
		}
	}

	return capitals >= len(text)/6 && small > 0
}
