package config_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"kwiz/steps/config"
)

func TestAnUpdateKeepsTheACL(t *testing.T) {
	// user::rw- user:1234:r-- group::--- mask::r-- other::---, as the kernel stores it.
	acl := []byte("\x02\x00\x00\x00" + "\x01\x00\x06\x00\xff\xff\xff\xff" + "\x02\x00\x04\x00\xd2\x04\x00\x00" +
		"\x04\x00\x00\x00\xff\xff\xff\xff" + "\x10\x00\x04\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff")
	const name = "system.posix_acl_access"
	path := filepath.Join(t.TempDir(), "kwiz.yaml")
	if err := os.WriteFile(path, []byte("hosts: [{name: a}, {name: b}]\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := unix.Setxattr(path, name, acl, 0); err != nil {
		t.Skipf("this file system takes no ACL: %v", err)
	}
	if err := config.RemoveHost(path, "b"); err != nil {
		t.Fatal(err)
	}
	got := make([]byte, len(acl))
	if _, err := unix.Getxattr(path, name, got); err != nil || !bytes.Equal(got, acl) {
		t.Errorf("the ACL is %x: %v", got, err)
	}
}
