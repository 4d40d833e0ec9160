//! What rules compile to, and the mistakes that the compiler finds.
