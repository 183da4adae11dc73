package host

import (
	"bytes"
	"context"
	"errors"
	"path"
	"regexp"
)

// ErrSignature is a package manager's refusal of a repository's or a package's signature.
var ErrSignature = errors.New("the signature is refused")

// refusedSignature matches the words of apt with gpgv or sqv, of dnf, of yum and of packages.sh.
var refusedSignature = regexp.MustCompile(`^W: (GPG error|OpenPGP signature verification failed)|` +
	`EXPKEYSIG|NO_PUBKEY|Missing key|Bad (GPG|PGP|OpenPGP) signature|` +
	`repomd\.xml signature could not be verified|rpm refuses the signature`)

// signatureEffect matches what they print after that, or in its place.
var signatureEffect = regexp.MustCompile(
	`^E: The repository .* is not signed|GPG check FAILED|Signature verification failed`)

// SigningKeys reads the keyrings that the host trusts for the packages: files by their paths,
// and the keys in rpm's database by their names.
func (h Host) SigningKeys(ctx context.Context, p Packaging) (Files, error) {
	args := []string{"list", string(p.Manager)}
	if p.Source.hasKeyInside() {
		return Files{p.Source.Path: []byte(p.Source.Text)}, nil
	} else if file := p.Source.KeyPath(); file != "" {
		args = append(args, file)
	}
	r, err := h.report(ctx, "signing-keys", args...)
	if err != nil {
		return nil, err
	}
	return parseFiles(r)
}

// ReplaceSigningKeys gives one of the SigningKeys new content.
func (h Host) ReplaceSigningKeys(ctx context.Context, name string, content []byte) error {
	if path.IsAbs(name) {
		return h.Replace(ctx, name, content)
	}
	return whenBusy(h.do(ctx, "signing-keys", content, "replace", name))
}

// FetchKey has the host download a repository's signing key. Nothing vouches for the result.
func (h Host) FetchKey(ctx context.Context, link string) ([]byte, error) {
	public, whole := splitSecret(link)
	out := answer{limit: 1 << 20}
	err := h.run(ctx, "fetch-key", bytes.NewReader(whole), &out, []string{public})
	return out.text.Bytes(), err
}
