read -r proxy && [ -n "$proxy" ] && export http_proxy="$proxy"
read -r proxy && [ -n "$proxy" ] && export https_proxy="$proxy" HTTPS_PROXY="$proxy"
read -r proxy && proxy=$proxy${no_proxy:+,$no_proxy}${NO_PROXY:+,$NO_PROXY} &&
	export no_proxy="$proxy" NO_PROXY="$proxy"
