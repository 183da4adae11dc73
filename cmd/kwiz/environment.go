package main

import (
	"errors"
	"fmt"
	"os"
)

// checkVariable refuses a variable that is set but empty: KWIZ_CONFIG=$UNSET must not fall back to ./kwiz.yaml.
func checkVariable(name string) error {
	if value, set := os.LookupEnv(name); set && isBlank(value) {
		return fmt.Errorf("%s is set but empty; give it a value, or unset it", name)
	}
	return nil
}

// checkClusterVariables makes sure that the environment names one cluster at most, unless a flag outranks it.
func (a *app) checkClusterVariables() error {
	if a.given("config") || a.given("inventory") {
		return nil
	}
	if err := errors.Join(checkVariable("KWIZ_CONFIG"), checkVariable("KWIZ_INVENTORY")); err != nil {
		return err
	}
	if os.Getenv("KWIZ_CONFIG") != "" && os.Getenv("KWIZ_INVENTORY") != "" {
		return errors.New("KWIZ_CONFIG and KWIZ_INVENTORY are both set; unset one, or give --config or --inventory")
	}
	return nil
}

// checkUnlessGiven is checkVariable for a variable that its flag does not outrank.
func (a *app) checkUnlessGiven(flag, variable string) error {
	if a.remote || a.given(flag) { // a session takes both from its server
		return nil
	}
	return checkVariable(variable)
}
