// The token. It is kept only while a tab is open, and leaves the browser only in a header.

const tabs = new BroadcastChannel("offnormal");

export const token = () => sessionStorage.getItem("token");

export function signIn(given) {
  sessionStorage.setItem("token", given.trim());
}

export function signOut() {
  sessionStorage.removeItem("token");
  tabs.postMessage({ out: true });
  location.reload();
}

// A link that is opened in a new tab gets the token of one that is open already.
export function shareToken(changed) {
  tabs.onmessage = ({ data }) => {
    if (data.wanted && token()) tabs.postMessage({ token: token() });
    if (data.token && !token()) {
      signIn(data.token);
      changed();
    }
    if (data.out) {
      sessionStorage.removeItem("token");
      location.reload();
    }
  };
  if (!token()) tabs.postMessage({ wanted: true });
}
