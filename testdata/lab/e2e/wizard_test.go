package e2e

// wizardRetries adds w4 through the wizard, with a runtime that fails after the checks have passed.
func wizardRetries(c cluster) {
	defer c.keepsComments()()
	defer c.configured("hooks: {beforeNode: [{run: systemctl stop containerd, on: host}]}")()
	c.harmless(func() error {
		wizard := c.openTerminal(addArgs("w4")...)
		wizard.awaitText("Ready to start")
		wizard.press(enter)
		wizard.awaitText("r  retry")
		if _, joined := c.nodes()["w4"]; joined {
			c.Fatal("w4 is a node before the retry")
		}
		c.ssh("w4", "systemctl start containerd")
		wizard.press("r")
		return wizard.awaitDone()
	})
	c.wantJoined("w4")
}

func wizardDrains(c cluster) {
	c.inWizard("Ready to start", enter, "drain", "w2")
	c.wantDrained("w2")
	c.inWizard("Ready to start", enter, "uncordon", "w2")
	c.wantCordoned()
}

func wizardRemoves(c cluster) {
	c.inWizard("Type w4 to remove this host", "w4"+enter, "node", "remove", "w4")
	c.wantRemoved("w4")
}

// inWizard opens a command's review, answers its question, and sees the run through.
func (c cluster) inWizard(question, answer string, args ...string) {
	c.Helper()
	c.harmless(func() error {
		wizard := c.openTerminal(args...)
		wizard.awaitText(question)
		wizard.press(answer)
		return wizard.awaitDone()
	})
}

func (t *terminal) awaitDone() error {
	t.c.Helper()
	t.awaitText("✓ Done")
	t.press("q")
	return t.AwaitExit()
}
