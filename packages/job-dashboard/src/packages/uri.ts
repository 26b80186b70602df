/** Ray names an uploaded package after its own store, and so do its clients. */
export const PACKAGE_SCHEME = "gcs://";
