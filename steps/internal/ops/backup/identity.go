package backup

import (
	"context"
	"errors"

	"filippo.io/age"

	"kwiz/engine/textfile"
	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/op"
)

const maxIdentity = 1 << 20

// IdentityParam is the flag for the key that decrypts a backup.
func IdentityParam(file *string) op.Param {
	return op.Param{
		Flag: "identity", Value: file, Kind: op.LocalFile,
		Usage: "the `FILE` with the age identity or SSH private key that decrypts the backup",
	}
}

// IdentityField asks for that key.
func IdentityField(file *string) op.Field {
	return op.Field{
		Value: file, Label: "Identity", Help: "the file of an age or SSH private key",
		Hint: "only for an encrypted backup",
	}
}

// Identities reads the file of --identity, if there is one. The fleet asks for the passphrase of an SSH key.
// The error is archive.ErrPassphrase, or else an op.UsageError.
func Identities(ctx context.Context, fleet *cluster.Fleet, file string) ([]age.Identity, error) {
	if file == "" {
		return nil, nil
	}
	text, err := textfile.Read(file, maxIdentity)
	if err != nil {
		return nil, op.Usagef("--identity: %w", err)
	}
	identities, err := archive.ParseIdentities(text, "")
	if !errors.Is(err, archive.ErrPassphrase) {
		if err != nil {
			return nil, op.Usagef("--identity: %s: %w", file, err)
		}
		return identities, nil
	}
	fits := func(passphrase string) error { _, err := archive.ParseIdentities(text, passphrase); return err }
	return archive.ParseIdentities(text, fleet.Passphrase(ctx, "the passphrase of "+file, fits))
}
