package redact

import (
	"regexp"
	"slices"
	"strings"
)

// kind is what the name of a variable, a flag or a field says of its value.
type kind int

const (
	public     kind = iota
	password        // any text, even a plain word
	credential      // a token or a key; some names also take the path of its file
	header          // several words, up to the end of the line
)

// endings are matched against a name in lower case, without its separators.
var endings = []struct {
	kind  kind
	words []string
}{
	{password, []string{"password", "passwd", "passphrase", "sshpass"}},
	{header, []string{"authorization", "cookie"}},
	{credential, []string{
		"token", "secret", "secretid", "credential", "credentials", "apikey", "accesskey", "secretkey", "privatekey",
		"certificatekey", "encryptionkey", "accountkey", "activationkey", "licensekey", "authkey", "keydata",
		"webhookurl", "dockerconfigjson",
	}},
}

// aboutSecrets are the last words of variables that describe a secret, as TOKEN_FILE does, and hold none.
var aboutSecrets = []string{
	"file", "path", "dir", "name", "names", "namespace", "id", "type", "ttl", "timeout", "expiry", "length", "url",
	"command", "cmd", "ref", "hash", "enabled", "user", "username", "policy", "mode",
}

func kindOf(name string) kind {
	name = strings.TrimRight(strings.TrimLeft(name, "-"), "0123456789_")
	if strings.HasSuffix(name, "initial-cluster-token") || strings.HasSuffix(name, "INITIAL_CLUSTER_TOKEN") {
		return public // it only tells one etcd from another
	}
	if kind := kindOfEnding(name); kind != public || !strings.Contains(name, "_") {
		return kind
	}
	// No Kubernetes object has an underscore in its name, so this is a variable, such as DB_PASSWORD_PROD.
	words := strings.Split(strings.ToLower(name), "_")
	if slices.Contains(aboutSecrets, words[len(words)-1]) {
		return public
	}
	switch words[len(words)-1] {
	case "pwd", "pw":
		return password
	case "key", "pat", "webhook", "dsn":
		return credential
	}
	if slices.Contains(words, "password") || slices.Contains(words, "token") || slices.Contains(words, "secret") {
		return credential
	}
	return public
}

var withoutSeparators = strings.NewReplacer("-", "", "_", "", ".", "")

func kindOfEnding(name string) kind {
	lower := strings.ToLower(name)
	switch lower[strings.LastIndexAny(lower, "-_.")+1:] {
	case "pass":
		return password
	case "auth", "creds":
		return credential
	}
	joined := withoutSeparators.Replace(lower)
	for _, ending := range endings {
		for _, word := range ending.words {
			if strings.HasSuffix(joined, word) {
				return ending.kind
			}
		}
	}
	return public
}

var (
	// noValue matches a switch, a reference to a variable or a command, a placeholder, and the start of a block.
	noValue = regexp.MustCompile(`^(?:(?i:true|false|yes|no|on|off|null|nil|none)|[01]|\**|[{\[|>][-+\]}]?` +
		`|<[\w -]*>?)$|^(?:\$[A-Z_][A-Z_0-9]*$|\$[a-z_]+$|\$[({]|` + "`" + `|\{\{)`)
	// filePath leaves out the base64 that happens to start with a slash.
	filePath = regexp.MustCompile(`^(?:[~.]+/[\w./-]+|/[a-z0-9_./-]+|/[\w/-]*\.[\w./-]+` +
		`|[\w./-]+\.(?:key|pem|crt|json))$`)
)

// isHarmless reports whether a value gives nothing away, although its name is that of a secret.
func isHarmless(k kind, value string) bool {
	return noValue.MatchString(value) || k == credential && filePath.MatchString(value)
}
