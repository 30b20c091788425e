"""One public function a command. Import them from `nligen`."""
