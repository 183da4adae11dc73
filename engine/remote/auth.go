package remote

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// The methods of authentication that kwiz's own client has, besides "none".
const (
	byKey      = "publickey"
	byQuestion = "keyboard-interactive"
	byPassword = "password"
)

// maxAnswers is how often a server may refuse what the operator types.
const maxAnswers = 3

// errHasMaster ends a login that would have to ask what the operator has answered to ssh already.
var errHasMaster = errors.New("ssh has a connection to share")

// authenticator chooses the methods for one login, and explains its failure.
type authenticator struct {
	*login
	keys *keyring

	state   ssh.ClientAuthContext // as the server last told it
	offered bool                  // the keys were
	asked   bool                  // the operator was, in the last method
	wrong   int                   // answers that were refused
	banner  string
	over    func() // ends the present wait, if any
}

// next goes by what the server has just said. The library has tried "none" first, which Tailscale SSH accepts.
func (a *authenticator) next(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	a.stopWaiting()
	retry := a.asked && len(state.TriedMethods) > len(a.state.TriedMethods)
	if retry {
		a.wrong++
	}
	a.state, a.asked = *state, false
	open := func(method string) bool {
		return slices.Contains(state.AllowedMethods, method) && !slices.Contains(state.TriedMethods, method)
	}
	if open(byKey) && len(a.keys.signers) > 0 {
		a.offered, a.banner = true, "" // a banner up to here is a greeting, not a reason
		return ssh.PublicKeys(a.keys.signers...), nil
	}
	// A refused key is reported as such, not followed by a prompt for a password.
	if slices.Contains(state.AllowedMethods, byKey) && state.PartialSuccessMethods == nil || a.wrong == maxAnswers {
		return nil, nil
	}
	var method string
	switch {
	case retry:
		method = state.TriedMethods[len(state.TriedMethods)-1]
	case open(byQuestion):
		method = byQuestion
	case open(byPassword):
		method = byPassword
	default:
		return nil, nil
	}
	switch {
	case a.masterSocket(a.life) != "":
		return nil, errHasMaster
	case method == byPassword:
		return ssh.PasswordCallback(func() (string, error) { return a.answer("Password:") }), nil
	}
	return ssh.KeyboardInteractive(a.challenge), nil
}

func (a *authenticator) challenge(_, instruction string, prompts []string, _ []bool) ([]string, error) {
	a.stopWaiting()
	answers := make([]string, len(prompts))
	for i, prompt := range prompts {
		var err error
		if answers[i], err = a.answer(instruction + " " + prompt); err != nil {
			return nil, err
		}
	}
	// The server may now wait for an approval on the operator's phone.
	what := a.server() + " to approve the login"
	if len(prompts) == 0 && instruction != "" {
		what += ": " + quoteMessage(instruction)
	}
	a.over = a.await(what)
	return answers, nil
}

func (a *authenticator) answer(prompt string) (string, error) {
	problem := ""
	if a.wrong > 0 {
		problem = a.server() + " refused the last answer"
	}
	a.asked = true
	return a.ask(prompt, problem)
}

// noteBanner takes a banner with a link for a request to go there. Tailscale SSH holds the login until somebody has.
func (a *authenticator) noteBanner(text string) error {
	a.banner = text
	if strings.Contains(text, "https://") {
		a.stopWaiting()
		a.over = a.await(a.server() + " to approve the login: " + quoteMessage(text))
	}
	return nil
}

func (a *authenticator) stopWaiting() {
	if a.over != nil {
		a.over()
		a.over = nil
	}
}

// refusal says why the server did not let the user in.
func (a *authenticator) refusal(err error) error {
	why := quoteMessage(reason(err))
	crowded := strings.Contains(strings.ToLower(why), "too many authentication failures")
	keyPassed := slices.Contains(a.state.PartialSuccessMethods, byKey)
	takesKeys := a.offered || slices.Contains(a.state.AllowedMethods, byKey)
	if locked := a.keys.worthUnlocking(crowded); locked != nil && takesKeys && (locked.wanted || !keyPassed) {
		return locked.need()
	}
	wants := quoteMessage(strings.Join(a.state.AllowedMethods, ", "))
	kind := ErrDenied
	switch {
	case a.wrong > 0:
		return a.failed(ErrLogin, "the answer was refused")
	case a.keys.agentFailure != nil:
		kind, why = ErrLogin, "the agent did not sign: "+quoteMessage(reason(a.keys.agentFailure))
	case keyPassed:
		kind, why = ErrLogin, "a key was accepted, but the server also requires "+wants
	case !takesKeys && a.banner != "":
		return a.failed(ErrLogin, "the server says "+quoteMessage(a.banner))
	case !takesKeys:
		return a.failed(ErrLogin, "the server does not accept keys, only "+wants)
	case !a.offered:
		const none = "no key is configured, and neither the agent nor ~/.ssh has a usable key"
		return a.failed(ErrLogin, a.keys.withSkipped(none))
	case crowded:
		kind, why = ErrLogin, "the server allows fewer tries than there are keys; set ssh.key to the right key"
	case strings.Contains(why, "unable to authenticate"):
		why = "no key was accepted"
	}
	return a.failed(kind, a.keys.withSkipped(fmt.Sprintf("%s (offered %s)", why, strings.Join(a.keys.names, ", "))))
}

// sshHasMore reports whether the system's ssh has a method or a key to try that this login had not.
func (a *authenticator) sshHasMore() bool {
	foreign := func(method string) bool { return strings.HasPrefix(method, "gssapi") || method == "hostbased" }
	return slices.ContainsFunc(a.state.AllowedMethods, foreign) || a.keys.foreign || a.keys.agentFailure != nil
}
