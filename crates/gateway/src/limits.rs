//! The gateway's bounds.

use std::time::Duration;

/// Open connections. Further ones wait to be accepted, so that they cannot use up the files that delivery needs.
pub(crate) const CONNECTIONS: usize = 4_096;
/// How long a connection may be idle, or take over a request's headers. Longer than most clients keep one.
pub(crate) const HEAD_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a caller may be silent in the middle of a body.
pub(crate) const BODY_SILENCE: Duration = Duration::from_secs(30);
/// The request bodies in memory at once, packed and unpacked. Twice the largest message that can be configured.
pub(crate) const BODIES_BYTES: usize = 256 << 20;
/// How long the rest of a refused body is read and thrown away. Many clients read no answer until they have sent all.
pub(crate) const LINGER: Duration = Duration::from_secs(2);
/// A smaller answer fits one packet as it is.
pub(crate) const GZIP_ABOVE_BYTES: u16 = 1_024;
/// How long requests in hand may take once the node is stopping. The broker needs the rest of the node's 15 seconds.
pub(crate) const STOP_TIMEOUT: Duration = Duration::from_secs(2);

/// The bodies in memory at once of callers who have not signed in, as one with a UsernameToken has not until it is read.
/// They have a room of their own, so that they cannot crowd out those who have.
pub(crate) const STRANGERS_BYTES: usize = 256 << 20;
/// How long a TLS handshake may take.
pub(crate) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// The wrong tokens in a row that an address may send: enough for a person's slips.
pub(crate) const FAILURES: u32 = 10;
/// How long it takes for one of them to be forgiven.
pub(crate) const FAILURE_PENALTY: Duration = Duration::from_secs(6);
/// The addresses whose failures are remembered.
pub(crate) const FAILING_ADDRESSES: usize = 65_536;

/// A request or a reply up to this size is read on its connection's task, in less time than handing it on would take.
pub(crate) const INLINE_BYTES: usize = 32 << 10;
/// The parts of a form: a contract's 2,000 files, with room for attachments and settings.
pub(crate) const FORM_PARTS: usize = 2_500;
/// The most of a field's name that an error quotes.
pub(crate) const FIELD_NAME_BYTES: usize = 300;

/// How long a sign-in or a publish is tried in a cluster: longer than an election, and shorter than most callers wait.
pub(crate) const FAILOVER_PATIENCE: Duration = Duration::from_secs(20);
/// The wait between two tries.
pub(crate) const FAILOVER_PAUSE: Duration = Duration::from_millis(100);
/// How long each try at a publish may take, which is longer than the node waits for JetStream, and more for each MiB.
pub(crate) const PUBLISH_TRY: (Duration, Duration) = (Duration::from_secs(6), Duration::from_secs(1));

/// A form of the console, with its files: the largest attachment that can be configured, and the fields beside it.
pub(crate) const FORM_BYTES: usize = 101 << 20;
/// Its fields and files. The largest is a requirement, with three for each of a process's activities.
pub(crate) const FORM_FIELDS: usize = 20_000;
/// The form that signs in, which anybody may send.
pub(crate) const SIGN_IN_BYTES: usize = 8 << 10;
/// The files chosen for one contract. Each may have to be tried as its WSDL.
pub(crate) const CONTRACT_FILES: usize = 100;
/// The rows of a list on one page.
pub(crate) const ROWS: usize = 50;
/// The most that the services give at once, for what the console sums up or offers as choices.
pub(crate) const MOST_ITEMS: usize = 1_000;
/// The messages on one page, each of which is read whole.
pub(crate) const MESSAGE_ROWS: u64 = 20;
/// Messages that are larger on average are not read again every two seconds.
pub(crate) const LIVE_MESSAGE_BYTES: u64 = 64 << 10;
/// What a page shows of one message or file. The rest can be downloaded.
pub(crate) const SHOWN_CHARS: usize = 100_000;
/// What a row shows of one.
pub(crate) const CELL_CHARS: usize = 160;
/// What is said of a change. It travels in a cookie, which holds 4 KiB, and a character may take 12 bytes there.
pub(crate) const NOTICE_CHARS: usize = 300;
/// A drawing with more boxes tells nobody anything.
pub(crate) const DRAWN_SHAPES: usize = 60;
/// With more activities than this, those to cancel are typed and not ticked: the boxes grow with the square.
pub(crate) const TICKED_ACTIVITIES: usize = 12;
/// The runs that one page looks through for those that fit.
pub(crate) const RUNS_SEARCHED: usize = 1_000;
/// The topics, groups and runs of which the overview names the troubles, and the subscribers of each topic.
pub(crate) const TROUBLES: usize = 5;
/// The calls that one page has under way.
pub(crate) const CALLS_AT_ONCE: usize = 32;
/// How long the overview waits for the topics' owners. One that is being replaced must not hold up the rest.
pub(crate) const OWNER_WAIT: Duration = Duration::from_secs(4);
/// The features that the form for a task has room for. The command line takes the rest of a task's sixteen.
pub(crate) const FEATURE_ROWS: usize = 8;
